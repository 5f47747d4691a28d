package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"bulkhead/internal/fault"
)

// KeptSettings is the path of the file on the host that holds one workspace's settings, so that
// they outlast its container. It is empty for a container that is not a workspace.
type KeptSettings string

const keptVersion = 1

type keptFile struct {
	Version  int     `json:"version"`
	Settings section `json:"settings"`
}

// Exists is also true for a file that cannot be examined, so that a failure never drops a setting.
func (k KeptSettings) Exists() bool {
	_, err := os.Stat(string(k))
	return !errors.Is(err, fs.ErrNotExist)
}

// Remove forgets the settings.
func (k KeptSettings) Remove() error { return os.RemoveAll(string(k)) }

func (k KeptSettings) load() (section, error) {
	var kept keptFile
	text, err := os.ReadFile(string(k))
	if err == nil {
		err = json.Unmarshal(text, &kept)
	}
	if err == nil && kept.Version != keptVersion {
		err = fmt.Errorf("its format is version %d", kept.Version)
	}
	if err != nil {
		return nil, fault.New(fault.InvalidSetting, "the workspace's settings in %s cannot be read: %w", k, err).
			Next("Use the hostctl that wrote them, or remove that file and give them again with `hostctl up NAME -- FLAGS`.")
	}
	return kept.Settings, nil
}

func (k KeptSettings) save(settings section) error {
	text, err := json.Marshal(keptFile{keptVersion, settings})
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(string(k)), 0o700)); err != nil {
		return err
	}
	return atomicwriter.WriteFile(string(k), text, 0o600)
}
