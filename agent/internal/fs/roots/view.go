package roots

import (
	"cmp"
	"os"
	"slices"

	"github.com/moby/sys/mountinfo"

	"bulkhead/internal/fault"
)

// access is what a Root allows, on top of the policy.
type access int

const (
	workspace access = iota // one of the set's own directories
	temporary               // may be changed, but is no part of the workspace
	readOnly
)

// Relative returns a view of s whose paths show as relative to the first directory, if they
// lie in it. A view shares the open directories of s, so it is not closed.
func (s *Set) Relative() *Set {
	view := &Set{dirs: s.dirs, rules: s.rules, relative: true, owner: cmp.Or(s.owner, s)}
	for _, root := range s.roots {
		view.roots = append(view.roots, &Root{Dir: root.Dir, handle: root.handle, set: view, access: root.access})
	}
	return view
}

// Widen returns a Relative view that also reads outside the directories of s, and writes in
// those of tempDirs that exist. The policy holds there as if / were one of the directories.
// Widen must be called before s is shared.
func (s *Set) Widen(tempDirs []string) (*Set, error) {
	view := s.Relative()
	outside, err := s.policy.compileScope("/")
	if err != nil {
		return nil, err
	}
	view.rules.outside, view.rules.kernel = &outside, kernelMounts()
	add := func(dir string, access access) error {
		handle, err := os.OpenRoot(dir)
		if err == nil {
			view.roots = append(view.roots, &Root{Dir: dir, handle: handle, set: view, access: access})
			view.owner.widened = append(view.owner.widened, handle)
		}
		return err
	}
	for _, dir := range tempDirs {
		if resolved, err := realPath(dir); err == nil {
			_ = add(resolved, temporary) // One that cannot be opened is like any other place outside.
		}
	}
	if err := add("/", readOnly); err != nil {
		return nil, unusable("/", err)
	}
	return view, nil
}

// kernelMounts lists where the kernel's own files are. The agent is not in the sandbox, so in
// /proc it could read its own memory, and the environment of processes that a command cannot
// inspect. Some of these files also block, or lose their content when they are read.
func kernelMounts() []string {
	dirs := []string{"/proc", "/sys"}
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("proc", "sysfs")) // Without /proc, the usual places are all that is known.
	for _, mount := range mounts {
		if !withinAny(dirs, mount.Mountpoint) {
			dirs = append(dirs, mount.Mountpoint)
		}
	}
	return dirs
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(dir, path) })
}

// Show gives a clean absolute path as clients see it.
func (s *Set) Show(abs string) string {
	if rel, ok := Below(s.dirs[0], abs); ok && s.relative {
		return rel
	}
	return abs
}

// InWorkspace reports whether p lies in the set's own directories, and not in what Widen added.
func (p Path) InWorkspace() bool { return p.Root.access == workspace }

// inKernel reports whether p is one of the kernel's own files, or was reached through one. File
// tools must not reach those, because /proc has the agent's memory.
func (p Path) inKernel() bool {
	kernel := p.Root.set.rules.kernel
	return withinAny(kernel, p.Abs) || slices.ContainsFunc(p.links, func(link string) bool { return withinAny(kernel, link) })
}

// checkWriteAccess refuses a change to what Widen added, unless it stays in a temporary
// directory. Anyone can put a link there, so a write follows none that leads out of it.
func (p Path) checkWriteAccess() error {
	set := p.Root.set
	if p.Root.access == readOnly {
		return fault.New(Outside, "%s is outside the allowed directories, so it can only be read", p).
			Next("Use a path under %s, or in /tmp.", set.dirs[0])
	}
	for _, link := range p.links {
		if from := set.rootOf(link); from != nil && from.access == temporary && from != p.Root {
			return fault.New(Outside, "%s leads out of %s through a symbolic link", link, from.Dir).Next("Name the file itself, which is %s.", p)
		}
	}
	return nil
}
