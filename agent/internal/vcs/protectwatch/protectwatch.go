// Package protectwatch notices when a command changes a file from which the host
// takes code to run: a protected file, a repository's configuration or a hook.
//
// Landlock cannot withhold a path inside one that it grants, so commands can
// change these files, and the next best thing is to say so. Looking costs a few
// system calls, because only the top of each root is searched. Package
// checkpoint, which scans the rest anyway, warns of what lies deeper.
package protectwatch

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
)

const (
	// depth keeps the search out of whole checkouts, as in .claude/worktrees.
	depth = 3
	// named is how many files a notice lists.
	named = 8
)

// version differs after any change to a file, since no program can set ctime.
type version struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func versionOf(stat *unix.Stat_t) version { return version{stat.Ino, stat.Size, stat.Ctim} }

// file has a target if it is a link to a regular file. A git config file has only
// a checksum, since git often rewrites it with nothing of note changed.
type file struct {
	own, target version
	configSum   uint64
}

type snapshot map[string]file

// Observer warns of the protected files that change while a command runs.
// gitDirs are the git directories that the roots keep outside themselves.
func Observer(set *roots.Set, gitDirs []string) jobs.Observer {
	var latest atomic.Pointer[look]
	latest.Store(&look{})
	global := sync.OnceValue(globalHooksPaths)
	take := func() snapshot {
		l := newLook(latest.Load().listings)
		l.hooksPaths = global()
		for _, dir := range gitDirs {
			l.addRepository(dir)
		}
		l.addRoots(set)
		latest.Store(l)
		return l.files
	}
	return func(context.Context, jobs.Start) jobs.Listener {
		last := take()
		return func(jobs.Event) []string {
			before := last
			last = take()
			return notices(before.differences(last))
		}
	}
}

// Sees reports whether an Observer warns of a change to the protected path p.
func Sees(p roots.Path) bool {
	top, _, _ := strings.Cut(p.Rel, "/")
	return strings.Count(p.Rel, "/") <= depth && p.Root.Top().Join(top).Protected()
}

// Inspect returns a checksum of the files of a git directory that name programs
// to run. It also lists that directory and those of its submodules and worktrees.
func Inspect(gitDir string) (checksum []byte, gitDirs []string) {
	l, sum := newLook(nil), fnv.New128a()
	l.addRepository(gitDir)
	l.addHooksPaths(filepath.Dir(gitDir))
	for _, path := range slices.Sorted(maps.Keys(l.files)) {
		fmt.Fprintln(sum, path, l.files[path])
	}
	return sum.Sum(nil), slices.Sorted(slices.Values(l.gitDirs))
}

// look is one pass over the protected files.
type look struct {
	files             snapshot
	listings, earlier listings
	gitDirs           []string
	hooksPaths        []string // the values of core.hooksPath that were met
}

func newLook(earlier listings) *look {
	return &look{files: snapshot{}, listings: listings{}, earlier: earlier}
}

func (l *look) addRoots(set *roots.Set) {
	for _, top := range set.Tops() {
		for _, name := range l.list(top.Abs) {
			switch entry := top.Join(name); {
			case name == ".git":
				l.addRepository(entry.Abs)
			case entry.Protected():
				l.add(entry.Abs, depth)
			}
		}
		l.addHooksPaths(top.Abs)
	}
}

func (l *look) addRepository(dir string) {
	names := l.list(dir)
	if len(names) == 0 {
		l.add(dir, 0) // in a linked worktree it is a file, which says where the configuration is
	}
	l.addWiring(dir, names)
}

// addWiring picks, from the names in a git directory, those that lead to programs.
func (l *look) addWiring(dir string, names []string) {
	l.gitDirs = append(l.gitDirs, dir)
	for _, name := range names {
		switch name {
		case "config", "config.worktree":
			l.addConfig(dir + "/" + name)
		case "commondir":
			l.add(dir+"/"+name, 0)
		case "hooks":
			l.addHooks(dir + "/hooks")
		case "modules", "worktrees":
			l.addRepositoriesIn(dir + "/" + name)
		}
	}
}

func (l *look) addConfig(path string) {
	c := loadConfig(path)
	if len(c.contents) == 0 {
		l.add(path, 0)
	}
	for path, content := range c.contents {
		l.files[path] = file{configSum: configSum(content)}
	}
	l.hooksPaths = slices.Concat(l.hooksPaths, c.hooksPaths)
}

// addHooksPaths adds the hooks that core.hooksPath names for a working tree.
func (l *look) addHooksPaths(worktree string) {
	for _, hooks := range l.hooksPaths {
		l.addHooks(resolve(worktree, hooks))
	}
}

func (l *look) addHooks(dir string) {
	for _, hook := range l.list(dir) {
		if !strings.HasSuffix(hook, ".sample") {
			l.add(dir+"/"+hook, 0)
		}
	}
}

// addRepositoriesIn finds git directories at any depth, since a submodule's
// name may have slashes. It follows no link, which could lead in a circle.
func (l *look) addRepositoriesIn(dir string) {
	var stat unix.Stat_t
	if unix.Lstat(dir, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		l.add(dir, 0)
		return
	}
	names := l.list(dir)
	if slices.Contains(names, "HEAD") {
		l.addWiring(dir, names)
		return
	}
	for _, name := range names {
		l.addRepositoriesIn(dir + "/" + name)
	}
}

func (l *look) add(path string, below int) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return
	}
	own := versionOf(&stat)
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		if below > 0 {
			for _, name := range l.list(path) {
				l.add(path+"/"+name, below-1)
			}
		}
	case unix.S_IFLNK: // as a hook often is, to a script in the project
		var target version
		if unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			target = versionOf(&stat)
		}
		l.files[path] = file{own: own, target: target}
	default:
		l.files[path] = file{own: own}
	}
}

func (s snapshot) differences(after snapshot) []string {
	changed := map[string]bool{}
	for _, side := range []snapshot{s, after} {
		for path := range side {
			if s[path] != after[path] {
				changed[path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

func notices(changed []string) []string {
	if len(changed) == 0 {
		return nil
	}
	files := fmt.Sprintf("%q", changed[:min(named, len(changed))])
	if len(changed) > named {
		files += fmt.Sprintf(" and %d more", len(changed)-named)
	}
	return []string{"Protected files changed while the command ran: " + files + ". Git or the editor can run code from them outside the sandbox, so tell the user if this was not asked for."}
}
