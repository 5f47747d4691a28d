package devcontainer

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// featureHome is where the feature is copied, inside a project. The reference
// CLI takes local features from under .devcontainer only.
const featureHome = ".devcontainer/bulkhead"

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

func (c *Config) hasFeatures() bool {
	features, ok := member(c.root, "features")
	return ok && !isOff(features)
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
