// Package roots turns a client's path into an open file inside the allowed directories, and
// applies the rules on what may be read and changed.
//
// A name is first resolved to a Path, which holds no symbolic link, and the
// policy is applied to that. A Path is then opened through its os.Root and
// without following links, so a link that is swapped in between the two steps
// leads neither out of the roots nor to a hidden file.
package roots

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/internal/fault"
)

// Set is the directories in which tools may work, with the policy that applies inside them. It
// is safe for concurrent use.
type Set struct {
	dirs   []string
	roots  []*Root
	rules  rules
	policy Policy

	// These are for views: see Relative and Widen.
	relative bool
	owner    *Set       // the Set that a view was made from
	widened  []*os.Root // the directories that its views have opened
}

// Root is one open tree of a Set. Roots do not overlap: a directory that was
// given inside another belongs to the outer one's Root. Those that Widen adds come
// last, and hold only what no earlier Root does.
type Root struct {
	// Dir is absolute and holds no symbolic link.
	Dir string

	handle *os.Root
	set    *Set
	access access
}

// Top is the path of the root itself.
func (r *Root) Top() Path { return Path{Root: r, Rel: ".", Abs: r.Dir} }

// Open opens dirs, the first of which is where relative paths start.
func Open(dirs []string, policy Policy) (*Set, error) {
	if len(dirs) == 0 {
		return nil, fault.New(fault.InvalidSetting, "no directory to work in was given").Next("Name one with %s.", RootSetting)
	}
	set := &Set{policy: policy}
	for _, dir := range dirs {
		resolved, err := realPath(dir)
		if err != nil {
			return nil, unusable(dir, err)
		}
		if !slices.Contains(set.dirs, resolved) {
			set.dirs = append(set.dirs, resolved)
		}
	}
	var err error
	if set.rules, err = policy.compile(set.dirs); err != nil {
		return nil, err
	}
	for _, dir := range set.dirs {
		handle, err := os.OpenRoot(dir)
		if err != nil {
			return nil, errors.Join(unusable(dir, err), set.Close())
		}
		if slices.ContainsFunc(set.dirs, func(outer string) bool { return outer != dir && Within(outer, dir) }) {
			_ = handle.Close() // It was opened only to check that it can be.
			continue
		}
		set.roots = append(set.roots, &Root{Dir: dir, handle: handle, set: set})
	}
	return set, nil
}

func unusable(dir string, err error) error {
	return fault.New(fault.InvalidSetting, "cannot work in %s: %w", dir, withoutPath(err)).
		Next("Give %s an existing directory that this user may read.", RootSetting)
}

// realPath resolves the links in a path from the settings, which need not exist yet.
func realPath(name string) (string, error) {
	abs, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	found, err := follow("/", abs, true)
	return found.end, err
}

// Close releases the roots.
func (s *Set) Close() error {
	var errs []error
	for _, root := range s.roots {
		errs = append(errs, root.handle.Close())
	}
	for _, handle := range s.widened {
		errs = append(errs, handle.Close())
	}
	return errors.Join(errs...)
}

// Dirs returns the real directories, in the order in which they were given.
func (s *Set) Dirs() []string { return slices.Clone(s.dirs) }

// Tops returns the top of each Root. Together they cover every directory of
// the set exactly once.
func (s *Set) Tops() []Path {
	tops := make([]Path, len(s.roots))
	for i, root := range s.roots {
		tops[i] = root.Top()
	}
	return tops
}

// rootOf returns the Root that holds the clean absolute path, or nil.
func (s *Set) rootOf(path string) *Root {
	for _, root := range s.roots {
		if Within(root.Dir, path) {
			return root
		}
	}
	return nil
}

// Within reports whether the clean absolute path is dir or lies below it.
func Within(dir, path string) bool {
	_, ok := Below(dir, path)
	return ok
}

// Below gives the clean absolute path relative to dir, if it is within dir.
func Below(dir, path string) (rel string, ok bool) {
	rest, ok := strings.CutPrefix(path, dir)
	switch {
	case !ok:
		return "", false
	case rest == "":
		return ".", true
	case dir == "/":
		return rest, true
	}
	return strings.CutPrefix(rest, "/")
}
