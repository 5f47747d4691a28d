package devcontainer

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// featureHome is where the feature is copied, inside a project. The reference
// CLI takes local features from under .devcontainer only.
const featureHome = ".devcontainer/bulkhead"

// Setup is what Init is to do.
type Setup struct {
	Folder string
	// Path is the file to edit, or empty to write a new one from Image.
	Path, Image string
	// Feature names a published feature. If it is empty, FeatureDir is copied in.
	Feature, FeatureDir string
	Memory              string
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
		add("runArgs", '[', quote("--memory="+s.Memory), "limited memory to "+s.Memory)
	}
	return config, outcome, err
}

var featureName = regexp.MustCompile(`(^|/)bulkhead(/|[:@][^/]*)?$`)

// feature returns the reference under which the file has our feature, if it does.
func (c *Config) feature(alias string) (string, hujson.Value) {
	features, _ := member(c.root, "features")
	for reference, options := range members(features) {
		if reference == alias || featureName.MatchString(reference) {
			return reference, options
		}
	}
	return "", hujson.Value{}
}

func (c *Config) localReference() string {
	relative, _ := filepath.Rel(filepath.Dir(c.Path), filepath.Join(c.Folder, featureHome)) // Both are absolute.
	if relative = filepath.ToSlash(relative); strings.HasPrefix(relative, "../") {
		return relative
	}
	return "./" + relative
}

func (c *Config) hasLocalFeature() bool {
	reference, _ := c.feature("")
	return isLocal(reference) && c.resolve(reference) == filepath.Join(c.Folder, featureHome)
}

func isLocal(reference string) bool {
	return strings.HasPrefix(reference, "./") || strings.HasPrefix(reference, "../")
}

// RestoreAgent puts back the binaries of a copied-in feature, which git
// ignores and a new clone therefore lacks.
func (c *Config) RestoreAgent(featureDir string) error {
	if _, err := os.Stat(filepath.Join(c.Folder, featureHome, "bin")); err == nil || !c.hasLocalFeature() {
		return nil
	}
	_, err := copyFeature(featureDir, c.Folder, "bin")
	return err
}

// copyFeature copies a part of the feature, and reports whether anything differed.
func copyFeature(from, folder, part string) (changed bool, err error) {
	source := os.DirFS(from)
	if _, err := fs.Stat(source, part); err != nil {
		return false, fault.New(program.Unavailable, "the feature is not installed at %s", from).
			Next("Install hostctl with `make install`, or name a published feature with --feature.")
	}
	put := func(name string, content []byte, mode fs.FileMode) error {
		wrote, err := place(folder, path.Join(featureHome, name), content, mode)
		changed = changed || wrote
		return err
	}
	err = fs.WalkDir(source, part, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		if path.Ext(name) == ".json" {
			return put(name, content, 0o644)
		}
		return put(name, content, 0o755)
	})
	if err == nil && part == "." {
		// A checkout on Windows would give the scripts CRLF, which sh cannot run.
		err = errors.Join(put(".gitignore", []byte("/bin/\n"), 0o644), put(".gitattributes", []byte("*.sh text eol=lf\n"), 0o644))
	}
	return changed, err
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
