// Package tripwire notices when a command changes a file from which the host
// takes code to run: a protected file, a repository's configuration or a hook.
//
// Landlock cannot withhold a path inside one that it grants, so commands can
// change these files, and the next best thing is to say so. Looking costs a few
// system calls, because only the top of each root is searched.
package tripwire

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/roots"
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

type snapshot map[string]version

// Observer returns a function to call before a command, which returns the one
// to call after it.
func Observer(set *roots.Set) func(context.Context, string) func() []string {
	var latest atomic.Pointer[look]
	latest.Store(&look{})
	take := func() snapshot {
		l := &look{files: snapshot{}, listings: listings{}, earlier: latest.Load().listings}
		l.addRoots(set)
		latest.Store(l)
		return l.files
	}
	return func(context.Context, string) func() []string {
		before := take()
		return func() []string { return notices(before.differences(take())) }
	}
}

// look is one pass over the protected files.
type look struct {
	files             snapshot
	listings, earlier listings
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
	}
}

func (l *look) addRepository(dir string) {
	l.add(dir, 0) // in a linked worktree it is a file, which says where the configuration is
	l.add(dir+"/config", 0)
	for _, hook := range l.list(dir + "/hooks") {
		if !strings.HasSuffix(hook, ".sample") {
			l.add(dir+"/hooks/"+hook, 0)
		}
	}
}

func (l *look) add(path string, depth int) {
	var stat unix.Stat_t
	switch {
	case unix.Lstat(path, &stat) != nil:
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		l.files[path] = versionOf(&stat)
	case depth > 0:
		for _, name := range l.list(path) {
			l.add(path+"/"+name, depth-1)
		}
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
