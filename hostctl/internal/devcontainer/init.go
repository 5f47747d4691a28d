package devcontainer

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/tailscale/hujson"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
)

// Setup is what Init is to do.
type Setup struct {
	Folder string
	// Path is the file to edit, or empty to write a new one from Image.
	Path, Image string
	// Feature names a published feature. If it is empty, FeatureDir is copied in.
	Feature, FeatureDir string
	// Memory is in bytes.
	Memory int64
}

// Outcome is what Init did.
type Outcome struct {
	Path    string   `json:"path"`
	Changes []string `json:"changes"`
	Notices []string `json:"notices,omitempty"`
}

// Init gives a project the feature, its forwarded port and a memory limit,
// adding only what is missing. It writes nothing outside the project's folder.
func Init(setup Setup) (Outcome, error) {
	before, err := setup.starting()
	if err != nil {
		return Outcome{}, err
	}
	after, outcome, err := setup.complete(before)
	if err != nil {
		return outcome, err
	}
	if after.hasLocalFeature() {
		copied, err := copyFeature(setup.FeatureDir, setup.Folder, ".")
		if err != nil {
			return outcome, err
		}
		if copied {
			outcome.Changes = append(outcome.Changes, "copied the feature to "+featureHome)
		}
	}
	if after == before {
		return outcome, nil
	}
	name, err := filepath.Rel(setup.Folder, after.Path)
	if err == nil {
		_, err = place(setup.Folder, name, after.Bytes(), 0o644)
	}
	return outcome, err
}

func (s Setup) starting() (*Config, error) {
	if s.Path != "" {
		return Load(s.Folder, s.Path)
	}
	text := "{\n  \"name\": " + quote(filepath.Base(s.Folder)) + ",\n  \"image\": " + quote(s.Image) + "\n}\n"
	return parse(s.Folder, filepath.Join(s.Folder, ".devcontainer", "devcontainer.json"), []byte(text))
}

func (s Setup) complete(config *Config) (*Config, Outcome, error) {
	outcome := Outcome{Path: config.Path, Changes: []string{}}
	var err error
	add := func(name string, opener hujson.Kind, item, change string) {
		if err == nil {
			config, err = config.with(name, opener, item)
			outcome.Changes = append(outcome.Changes, change)
		}
	}

	reference, options := config.feature(s.Feature)
	port := strconv.Itoa(contract.DefaultPort)
	if chosen, ok := member(options, "port"); ok {
		port = strings.Trim(compact(chosen), `"`)
	}
	forwarded, _ := member(config.root, "forwardPorts")
	isForwarded := slices.ContainsFunc(items(forwarded), func(item hujson.Value) bool {
		return item.Value != nil && strings.TrimPrefix(strings.Trim(compact(item), `"`), "localhost:") == port
	})
	usesCompose, isLimited := config.UsesCompose(), config.LimitsMemory()

	if reference == "" {
		reference = cmp.Or(s.Feature, config.localReference())
		add("features", '{', quote(reference)+": {}", "added the feature "+reference)
	} else if s.Feature != "" && s.Feature != reference {
		outcome.Notices = append(outcome.Notices, "The file already has the feature as "+reference+", which was kept.")
	}
	if !isForwarded {
		add("forwardPorts", '[', port, "forwarded port "+port)
	}
	if usesCompose {
		outcome.Notices = append(outcome.Notices, "Compose ignores runArgs: set mem_limit on the service to limit its memory.")
	} else if !isLimited {
		size := dockerSize(s.Memory)
		add("runArgs", '[', quote("--memory="+size), "limited memory to "+size)
	}
	return config, outcome, err
}

// dockerSize writes a size as a person would for `docker run`.
func dockerSize(size int64) string {
	if size%units.GiB == 0 {
		return fmt.Sprintf("%dg", size/units.GiB)
	}
	return fmt.Sprintf("%dm", size/units.MiB)
}

// place writes a file inside folder unless it has that content already. It
// follows no link out of the folder, and an existing file keeps its mode.
func place(folder, name string, content []byte, mode fs.FileMode) (wrote bool, err error) {
	root, err := os.OpenRoot(folder)
	if err == nil {
		defer root.Close()
		if existing, err := root.ReadFile(name); err == nil && bytes.Equal(existing, content) {
			return false, nil
		}
		if err = root.MkdirAll(filepath.Dir(name), 0o755); err == nil {
			err = root.WriteFile(name, content, mode)
		}
	}
	if err != nil {
		return false, fault.New(fault.Denied, "could not write in %s: %w", folder, err).
			Next("Check its permissions, and that .devcontainer is not a link that leads out of it.")
	}
	return true, nil
}
