// Package protectwatch notices when a command changes a file from which the host
// takes code to run: a protected file, a repository's configuration or a hook.
//
// Landlock cannot withhold a path inside one that it grants, so commands can
// change these files, and all that can be done is to say so. A check costs a few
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
	// maxDepth keeps the search out of whole checkouts, as in .claude/worktrees.
	maxDepth = 3
	// maxNamed is how many files a notice lists.
	maxNamed = 8
)

// version identifies the state of a file. It differs after any change, since no
// program can set ctime.
type version struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func versionOf(stat *unix.Stat_t) version { return version{stat.Ino, stat.Size, stat.Ctim} }

// file is what is compared of one file. A link to a regular file also has its
// target's version. A git config file has only a checksum, since git often
// rewrites it with no change that matters.
type file struct {
	own, target version
	configSum   uint64
}

type snapshot map[string]file

// Observer warns of the protected files that change while a command runs.
// gitDirs are the git directories that the roots keep outside themselves.
func Observer(set *roots.Set, gitDirs []string) jobs.Observer {
	var latest atomic.Pointer[scan]
	latest.Store(&scan{})
	global := sync.OnceValue(globalHooksPaths)
	takeSnapshot := func() snapshot {
		s := newScan(latest.Load().listings)
		s.hooksPaths = global()
		for _, dir := range gitDirs {
			s.addRepository(dir)
		}
		s.addRoots(set)
		latest.Store(s)
		return s.files
	}
	return func(context.Context, jobs.Start) jobs.Listener {
		last := takeSnapshot()
		return func(jobs.Event) []string {
			before := last
			last = takeSnapshot()
			return notices(before.differences(last))
		}
	}
}

// Covers reports whether an Observer warns of a change to the protected path p.
func Covers(p roots.Path) bool {
	top, _, _ := strings.Cut(p.Rel, "/")
	return strings.Count(p.Rel, "/") <= maxDepth && p.Root.Top().Join(top).Protected()
}

// Checksum returns a checksum of the files of a git directory that name programs
// to run.
func Checksum(gitDir string) []byte {
	s, sum := newScan(nil), fnv.New128a()
	s.addRepository(gitDir)
	s.addHooksPaths(filepath.Dir(gitDir))
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		fmt.Fprintln(sum, path, s.files[path])
	}
	return sum.Sum(nil)
}

// scan is one pass over the protected files.
type scan struct {
	files             snapshot
	listings, earlier listings
	hooksPaths        []string // the values of core.hooksPath that were met
}

func newScan(earlier listings) *scan {
	return &scan{files: snapshot{}, listings: listings{}, earlier: earlier}
}

func (s *scan) addRoots(set *roots.Set) {
	for _, top := range set.Tops() {
		for _, name := range s.list(top.Abs) {
			switch entry := top.Join(name); {
			case name == ".git":
				s.addRepository(entry.Abs)
			case entry.Protected():
				s.add(entry.Abs, maxDepth)
			}
		}
		s.addHooksPaths(top.Abs)
	}
}

func (s *scan) addRepository(dir string) {
	names := s.list(dir)
	if len(names) == 0 {
		s.add(dir, 0) // In a linked worktree, .git is a file that names the real directory.
	}
	s.addConfigAndHooks(dir, names)
}

// addConfigAndHooks adds the entries of a git directory that can name programs to run.
func (s *scan) addConfigAndHooks(dir string, names []string) {
	for _, name := range names {
		switch name {
		case "config", "config.worktree":
			s.addConfig(dir + "/" + name)
		case "commondir":
			s.add(dir+"/"+name, 0)
		case "hooks":
			s.addHooks(dir + "/hooks")
		case "modules", "worktrees":
			s.addRepositoriesIn(dir + "/" + name)
		}
	}
}

func (s *scan) addConfig(path string) {
	c := loadConfig(path)
	if len(c.contents) == 0 {
		s.add(path, 0)
	}
	for path, content := range c.contents {
		s.files[path] = file{configSum: configSum(content)}
	}
	s.hooksPaths = slices.Concat(s.hooksPaths, c.hooksPaths)
}

// addHooksPaths adds the hooks that core.hooksPath names for a working tree.
func (s *scan) addHooksPaths(worktree string) {
	for _, hooks := range s.hooksPaths {
		s.addHooks(resolve(worktree, hooks))
	}
}

func (s *scan) addHooks(dir string) {
	for _, hook := range s.list(dir) {
		if !strings.HasSuffix(hook, ".sample") {
			s.add(dir+"/"+hook, 0)
		}
	}
}

// addRepositoriesIn finds git directories at any depth, since a submodule's
// name may have slashes. It follows no link, which could lead in a circle.
func (s *scan) addRepositoriesIn(dir string) {
	var stat unix.Stat_t
	if unix.Lstat(dir, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		s.add(dir, 0)
		return
	}
	names := s.list(dir)
	if slices.Contains(names, "HEAD") {
		s.addConfigAndHooks(dir, names)
		return
	}
	for _, name := range names {
		s.addRepositoriesIn(dir + "/" + name)
	}
}

func (s *scan) add(path string, below int) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return
	}
	own := versionOf(&stat)
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		if below > 0 {
			for _, name := range s.list(path) {
				s.add(path+"/"+name, below-1)
			}
		}
	case unix.S_IFLNK: // A hook is often a link to a script in the project.
		var target version
		if unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			target = versionOf(&stat)
		}
		s.files[path] = file{own: own, target: target}
	default:
		s.files[path] = file{own: own}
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
	files := fmt.Sprintf("%q", changed[:min(maxNamed, len(changed))])
	if len(changed) > maxNamed {
		files += fmt.Sprintf(" and %d more", len(changed)-maxNamed)
	}
	return []string{"Protected files changed while the command ran: " + files + ". Git or the editor can run code from them outside the sandbox, so tell the user if this was not asked for."}
}
