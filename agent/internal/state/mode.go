package state

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"bulkhead/agent/fault"
)

const modeFile = "mode"

// savedMode is the mode that a client set, and the configured one that it replaced.
type savedMode struct {
	Configured string `json:"configured"`
	Current    string `json:"current"`
}

// SaveMode records the daemon's mode, so that a crash does not end plan mode.
func (d Dir) SaveMode(configured, current string) error {
	content, _ := json.Marshal(savedMode{configured, current}) // strings always encode
	draft := d.Join(modeFile + ".new")
	err := os.WriteFile(draft, content, 0o600)
	if err == nil {
		err = os.Rename(draft, d.Join(modeFile))
	}
	if err != nil {
		return fault.New(Unusable, "the mode was not changed, because it cannot be saved: %w", err).Next("Free some disk space, then try again.")
	}
	return nil
}

// Mode returns the saved mode, or configured if none was saved or the
// configuration has changed since.
func (d Dir) Mode(configured string) string {
	var saved savedMode
	content, err := os.ReadFile(d.Join(modeFile))
	if err != nil || json.Unmarshal(content, &saved) != nil || saved.Configured != configured {
		return configured
	}
	return saved.Current
}

// ForgetMode makes the next daemon start in its configured mode.
func (d Dir) ForgetMode() error {
	if err := os.Remove(d.Join(modeFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
