package devcontainer

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// featureHome is where the feature is copied, inside a project. The reference
// CLI takes local features from under .devcontainer only.
const featureHome = ".devcontainer/bulkhead"

var featureName = regexp.MustCompile(`(^|/)bulkhead(/|[:@][^/]*)?$`)

// feature returns the key and the options of Bulkhead's feature in the file, or "" if it is
// absent. The feature is recognised by its name, or by being alias.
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
	relative, _ := filepath.Rel(filepath.Dir(c.Path), filepath.Join(c.Folder, featureHome)) // This cannot fail, since both paths are absolute.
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

// SupplyBinaries copies the agent's binaries into a project's copy of the
// feature if it has none, as after a fresh clone. It reports whether it did.
func (c *Config) SupplyBinaries(featureDir string) (bool, error) {
	if !c.hasLocalFeature() || exists(filepath.Join(c.Folder, featureHome, "bin")) || !exists(filepath.Join(featureDir, "bin")) {
		return false, nil
	}
	return copyTree(featureDir, c.Folder, "bin")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// The two forms of the copied feature's .gitignore. The second overrides a
// project's own rule for bin/, which many have.
const (
	ignoreBinaries = "/bin/\n"
	trackBinaries  = "!/bin/\n!/bin/*\n"
)

// attributes keeps a checkout on Windows from giving the scripts CRLF, which sh cannot run.
const attributes = "*.sh text eol=lf\n/bin/* binary\n"

// copyFeature copies the whole feature into the project, and describes what changed.
func (s Setup) copyFeature() (changes []string, err error) {
	if !exists(s.FeatureDir) {
		return nil, fault.New(program.Unavailable, "the feature is not installed at %s", s.FeatureDir).
			Next("Install hostctl with `make install`, or name a published feature with --feature.")
	}
	copied, err := copyTree(s.FeatureDir, s.Folder, ".")
	if err != nil {
		return nil, err
	}
	if copied {
		changes = append(changes, "copied the feature to "+featureHome)
	}
	if _, err := writeIfChanged(s.Folder, featureHome+"/.gitattributes", []byte(attributes), 0o644); err != nil {
		return nil, err
	}

	earlier, _ := readSmallFile(filepath.Join(s.Folder, featureHome, ".gitignore")) // A first run finds none.
	wasVendored := bytes.Contains(earlier, []byte("!/bin/"))
	vendor := *cmp.Or(s.Vendor, &wasVendored)
	rules := ignoreBinaries
	if vendor {
		rules = trackBinaries
	}
	if vendor && !wasVendored {
		changes = append(changes, "let git track the agent's binaries; commit "+featureHome)
	} else if wasVendored && !vendor {
		changes = append(changes, "made git ignore the agent's binaries; run `git rm -r --cached "+featureHome+"/bin`")
	}
	_, err = writeIfChanged(s.Folder, featureHome+"/.gitignore", []byte(rules), 0o644)
	return changes, err
}

// copyTree copies a folder of the installed feature into a project, and reports whether anything differed.
func copyTree(featureDir, project, folder string) (changed bool, err error) {
	source := os.DirFS(featureDir)
	err = fs.WalkDir(source, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o755)
		if path.Ext(name) == ".json" {
			mode = 0o644
		}
		wrote, err := writeIfChanged(project, path.Join(featureHome, name), content, mode)
		changed = changed || wrote
		return err
	})
	return changed, err
}
