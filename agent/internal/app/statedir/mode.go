package statedir

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"bulkhead/internal/fault"
)

// ModeFile is the path of the file that keeps a server's mode across restarts.
type ModeFile string

// SavedMode is the mode that a client set, and the configured one that it replaced.
type SavedMode struct {
	Configured string `json:"configured"`
	Current    string `json:"current"`
	// ByPerson means that it was set on the dashboard, and not by a model.
	ByPerson bool `json:"byPerson,omitempty"`
}

// DaemonMode is the daemon's file.
func (d Dir) DaemonMode() ModeFile { return ModeFile(d.Join("mode")) }

// ServerMode is the file of a foreground server. Several may share the
// directory, so each set of roots has its own.
func (d Dir) ServerMode(roots []string) ModeFile {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(roots)), "\x00")))
	return ModeFile(d.Join(fmt.Sprintf("mode-%x", sum[:8])))
}

// Save records a mode.
func (f ModeFile) Save(mode SavedMode) error {
	content, _ := json.Marshal(mode) // Strings always encode.
	if err := atomicwriter.WriteFile(string(f), content, 0o600); err != nil {
		return fault.New(Unusable, "the mode was not changed, because it cannot be saved: %w", err).Next("Free some disk space, then try again.")
	}
	return nil
}

func (f ModeFile) read() (saved SavedMode) {
	content, _ := os.ReadFile(string(f)) // A missing or damaged file means that no mode is saved.
	if json.Unmarshal(content, &saved) != nil {
		return SavedMode{}
	}
	return saved
}

// Load returns the saved mode. If none was saved, or if the configuration has changed since, it
// returns the configured mode, which a person chose.
func (f ModeFile) Load(configured string) SavedMode {
	if saved := f.read(); saved.Configured == configured {
		return saved
	}
	return SavedMode{Configured: configured, Current: configured, ByPerson: true}
}

// Remove makes the next start use the configured mode.
func (f ModeFile) Remove() error {
	if err := os.Remove(string(f)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemoveUnlessSetByPerson removes a mode that a model set, and keeps one that was set on the
// dashboard.
func (f ModeFile) RemoveUnlessSetByPerson() error {
	if f.read().ByPerson {
		return nil
	}
	return f.Remove()
}
