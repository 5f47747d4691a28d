package git

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"bulkhead/agent/internal/fs/roots"
)

// Git refuses a repository that belongs to another user ("dubious ownership"),
// and on a mount such as Docker Desktop's every file does. The user chose the
// roots, so their repositories are trusted, and no others are.

// ownerOf returns the uid that owns path, or -1 if it cannot be examined.
func ownerOf(path string) int {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}

func ownedByAnother(path string) bool {
	owner := ownerOf(path)
	return owner >= 0 && owner != os.Geteuid()
}

// needsTrust reports whether git would refuse the repository although it is
// trusted: it is a root, or lies in a root that has the same owner.
func (l layout) needsTrust(set *roots.Set) bool {
	return (ownedByAnother(l.top) || ownedByAnother(l.gitDir)) && slices.ContainsFunc(set.Dirs(), func(root string) bool {
		return root == l.top || (roots.Within(root, l.top) && ownerOf(root) == ownerOf(l.top))
	})
}

// TrustRoots adds to a command's environment the safe.directory settings for
// the roots that belong to another user. It keeps the settings already there.
// Git reads them from 2.38 on, and the pattern for nested repositories from 2.46.
func TrustRoots(set *roots.Set, env []string) []string {
	var trusted []string
	for _, root := range set.Dirs() {
		if gitDir := filepath.Join(root, ".git"); ownedByAnother(root) {
			trusted = append(trusted, root, filepath.Join(root, "*"))
		} else if ownedByAnother(gitDir) {
			trusted = append(trusted, root)
		}
	}
	if len(trusted) == 0 {
		return env
	}
	count := 0
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		value, isCount := strings.CutPrefix(entry, "GIT_CONFIG_COUNT=")
		if isCount {
			count, _ = strconv.Atoi(value) // git cannot run with a malformed count
		}
		return isCount
	})
	for _, dir := range trusted {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=safe.directory", count), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, dir))
		count++
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", count))
}
