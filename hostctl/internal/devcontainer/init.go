package devcontainer

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/docker/go-units"
	"github.com/tailscale/hujson"

	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// DefaultMemory is the limit that Init writes unless it is told otherwise.
const DefaultMemory = 4 * units.GiB

// Setup holds the options of Init.
type Setup struct {
	Folder string
	// Path is the file to edit, or empty to write a new one from Image.
	Path, Image string
	// Feature names a published feature. If it is empty, FeatureDir is copied in.
	Feature, FeatureDir string
	// Memory is the limit in bytes. If it is 0, the limit is DefaultMemory, or
	// the file's hostRequirements.memory where that is more.
	Memory int64
	// Vendor says whether git should track the copied binaries. If it is nil,
	// the project's earlier choice stays.
	Vendor *bool
}

// Outcome lists what Init changed.
type Outcome struct {
	Path    string   `json:"path"`
	Changes []string `json:"changes"`
	Notices []string `json:"notices,omitempty"`
}

// Init gives a project the feature, its forwarded port and a memory limit,
// adding only what is missing. It writes nothing outside the project's folder.
func Init(setup Setup) (Outcome, error) {
	before, err := setup.loadOrNew()
	if err != nil {
		return Outcome{}, err
	}
	after, outcome, err := setup.complete(before)
	if err != nil {
		return outcome, err
	}
	if after.hasLocalFeature() {
		changes, err := setup.copyFeature()
		if err != nil {
			return outcome, err
		}
		outcome.Changes = append(outcome.Changes, changes...)
	} else if setup.Vendor != nil && *setup.Vendor {
		outcome.Notices = append(outcome.Notices, "Nothing was vendored, because the file does not use the copy in "+featureHome+".")
	}
	if after == before {
		return outcome, nil
	}
	name, err := filepath.Rel(setup.Folder, after.Path)
	if err == nil {
		_, err = writeIfChanged(setup.Folder, name, after.Bytes(), 0o644)
	}
	return outcome, err
}

func (s Setup) loadOrNew() (*Config, error) {
	if s.Path != "" {
		return Load(s.Folder, s.Path)
	}
	text := "{\n  \"name\": " + quote(filepath.Base(s.Folder)) + ",\n  \"image\": " + quote(s.Image) + "\n}\n"
	return parse(s.Folder, filepath.Join(s.Folder, ".devcontainer", "devcontainer.json"), []byte(text))
}

// complete returns the configuration with the feature, its port and a memory limit added.
func (s Setup) complete(config *Config) (*Config, Outcome, error) {
	e := &editor{config: config, outcome: Outcome{Path: config.Path, Changes: []string{}}}
	port := e.addFeature(s.Feature)
	if !config.forwards(port) {
		e.add("forwardPorts", '[', port, "forwarded port "+port)
	}
	e.limitMemory(s.Memory)
	return e.config, e.outcome, e.err
}

// editor adds to a configuration and records what it did. After an error it adds nothing more.
type editor struct {
	config  *Config
	outcome Outcome
	err     error
}

func (e *editor) add(name string, opener hujson.Kind, item, change string) {
	if e.err != nil {
		return
	}
	var edited *Config
	if edited, e.err = e.config.with(name, opener, item); e.err == nil {
		e.config = edited
		e.outcome.Changes = append(e.outcome.Changes, change)
	}
}

func (e *editor) notice(format string, args ...any) {
	e.outcome.Notices = append(e.outcome.Notices, fmt.Sprintf(format, args...))
}

// addFeature adds the feature if it is absent, and returns the agent's port.
func (e *editor) addFeature(published string) string {
	port := strconv.Itoa(contract.DefaultPort)
	if reference, options := e.config.feature(published); reference != "" {
		if published != "" && published != reference {
			e.notice("The file already has the feature as %s, which was kept.", reference)
		}
		chosen, _ := member(options, "port")
		return cmp.Or(scalar(chosen), port)
	}
	options := `{ "strict": true }`
	if free := strconv.Itoa(e.config.freePort(contract.DefaultPort)); free != port {
		e.notice("The project already uses port %s, so the agent gets port %s.", port, free)
		port, options = free, `{ "strict": true, "port": `+quote(free)+` }`
	}
	reference := cmp.Or(published, e.config.localReference())
	e.add("features", '{', quote(reference)+": "+options, "added the feature "+reference)
	return port
}

func (e *editor) limitMemory(asked int64) {
	required := e.config.RequiredMemory()
	limit := cmp.Or(asked, max(DefaultMemory, required))
	size := DockerSize(limit)
	switch {
	case e.config.UsesCompose():
		e.notice("Compose ignores runArgs: set mem_limit on the service to limit its memory.")
		return
	case e.config.LimitsMemory():
		if own := parseSize(e.config.memoryLimit()); own > 0 && own < required {
			e.notice("The file limits memory to %s in runArgs, which is less than the %s that hostRequirements.memory asks for.", DockerSize(own), DockerSize(required))
		} else if asked != 0 {
			e.notice("The file already limits memory in runArgs, and that limit was kept.")
		}
		return
	case limit < required:
		e.notice("The limit of %s is less than the %s that hostRequirements.memory asks for.", size, DockerSize(required))
	case asked == 0 && limit > DefaultMemory:
		e.notice("The limit is %s because hostRequirements.memory asks for that much.", size)
	}
	e.add("runArgs", '[', quote("--memory="+size), "limited memory to "+size)
}

// DockerSize writes a size as a person would for `docker run`.
func DockerSize(size int64) string {
	if size%units.GiB == 0 {
		return fmt.Sprintf("%dg", size/units.GiB)
	}
	return fmt.Sprintf("%dm", size/units.MiB)
}

// writeIfChanged writes a file inside folder unless it has that content already. It
// follows no link out of the folder, and an existing file keeps its mode.
func writeIfChanged(folder, name string, content []byte, mode fs.FileMode) (wrote bool, err error) {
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
