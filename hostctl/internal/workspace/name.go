package workspace

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/internal/fault"
)

// The rules for a name are DevPod's, except that a name cannot start with a dash and be taken for a flag.
const (
	maxNameLength = 48
	hashLength    = 6
)

var (
	validName   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)
	notInAName  = regexp.MustCompile(`[^a-z0-9]+`)
	validOption = regexp.MustCompile(`^\w[\w.:-]*$`)
)

// CheckName returns an error unless hostctl can give this name to a workspace.
func CheckName(name string) error {
	if len(name) > maxNameLength || !validName.MatchString(name) {
		return fault.New(fault.InvalidArgument, "%q cannot be a workspace's name", name).
			Next("Use up to %d lower-case letters, digits and dashes, not starting with a dash, such as %s.", maxNameLength, slug(name))
	}
	return nil
}

// slug makes a valid name from any text, and leaves room for withHash.
func slug(text string) string {
	name := strings.Trim(notInAName.ReplaceAllString(strings.ToLower(text), "-"), "-")
	name = strings.TrimRight(name[:min(len(name), maxNameLength-1-hashLength)], "-")
	return cmp.Or(name, "workspace")
}

// withHash tells apart projects that have one name. The hash depends only on the
// project, so it does not change as other workspaces come and go.
func withHash(name, project string) string {
	return name + "-" + fmt.Sprintf("%x", sha256.Sum256([]byte(project)))[:hashLength]
}

// NameForFolder makes a name from a folder's last element. In WSL, the folder may be a Windows path.
func NameForFolder(folder string) string {
	if !filepath.IsAbs(folder) {
		folder = strings.ReplaceAll(folder, `\`, "/")
	}
	return slug(filepath.Base(folder))
}

// defaultName is the name that a source gets if no other workspace has it.
func defaultName(source clone.Source) string {
	if source.Origin != nil {
		return slug(source.Origin.Project() + "-" + source.Origin.Branch)
	}
	return NameForFolder(source.Folder)
}
