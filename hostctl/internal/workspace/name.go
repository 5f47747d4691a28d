package workspace

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"bulkhead/agent/fault"
)

// A name is one that DevPod takes, and that nothing can mistake for a flag.
const longestName = 48

var (
	validName   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)
	notInAName  = regexp.MustCompile(`[^a-z0-9]+`)
	plainOption = regexp.MustCompile(`^\w[\w.:-]*$`)
)

func checkName(name string) error {
	if len(name) > longestName || !validName.MatchString(name) {
		return fault.New(fault.InvalidArgument, "%q cannot be a workspace's name", name).
			Next("Use up to %d lower-case letters, digits and dashes, not starting with a dash, such as %s.", longestName, slug(name))
	}
	return nil
}

const tagLength = 6

// slug makes a name from any text, with room for a tag.
func slug(text string) string {
	name := strings.Trim(notInAName.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if name = strings.TrimRight(name[:min(len(name), longestName-1-tagLength)], "-"); name == "" {
		return "workspace"
	}
	return name
}

// tagged tells apart projects that have one name. It depends on the project
// alone, so it does not change as others come and go.
func tagged(name, project string) string {
	return name + "-" + fmt.Sprintf("%x", sha256.Sum256([]byte(project)))[:tagLength]
}

// RequireName refuses the empty name, which elsewhere means the current folder's workspace.
func RequireName(name string) error {
	if name == "" {
		return checkName(name)
	}
	return nil
}
