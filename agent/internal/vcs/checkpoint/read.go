package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/fault"
)

// readOptions say how to read one path.
type readOptions struct {
	// limit is the largest file to store.
	limit int64
	// was is an earlier state of the path, if one is known.
	was state
	// cache, if not nil, saves reading the same file twice.
	cache *stateCache
	// gitObjects, if set, is a repository's object directory that may hold the content.
	gitObjects string
}

// stateCache remembers the states of files by their stamp, which stays the same when
// their directory is moved.
type stateCache struct {
	mu    sync.Mutex
	known map[stamp]state
}

func (c *stateCache) get(s stamp) state {
	if c == nil {
		return state{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known[s]
}

func (c *stateCache) note(s state) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.known[s.stamp] = s
	}
}

// readPath returns the state of p, and stores its content. A path whose parent is a
// link or a file counts as missing.
func (h *History) readPath(p roots.Path, how readOptions) state {
	dir, err := p.Parent().OpenDir()
	if err != nil {
		return stateAfterError(err)
	}
	defer dir.Close()
	return h.readEntry(dir, p.Name(), how)
}

func stateAfterError(err error) state {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) ||
		fault.CodeOf(roots.Explain("open", "", err)) == roots.Changed {
		return state{}
	}
	return state{mode: unix.S_IFREG, skipReason: unreadable}
}

func (h *History) readEntry(dir roots.Dir, name string, how readOptions) (s state) {
	// A file that is truncated or replaced while it is read gets further tries.
	for range 3 {
		now := time.Now()
		stat, err := dir.Lstat(name)
		if err != nil {
			return stateAfterError(err)
		}
		if s = stateOf(&stat, now); !s.stored() {
			return s
		}
		for _, known := range [...]state{how.was, how.cache.get(s.stamp)} {
			if known.stored() && known.stillDescribes(s) && h.objects.size(known.hash) > 0 {
				return known
			}
		}
		if s.isFile() && s.size > how.limit {
			s.skipReason = tooLarge
			return s
		}
		switch err := h.save(dir, name, &s, how.gitObjects); {
		case err == nil:
			how.cache.note(s)
			return s
		case errors.Is(err, fs.ErrPermission) && how.was.stored() && how.was.sameUnmodifiedFile(s):
			s.hash = how.was.hash // A chmod has made it unreadable, but its content is the same.
			return s
		case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
			s.skipReason = unsaved
			return s
		}
	}
	s.skipReason = unreadable
	return s
}

// save stores the content of the file or link that s describes, and sets its hash.
func (h *History) save(dir roots.Dir, name string, s *state, gitObjects string) error {
	if s.isLink() {
		target, err := dir.Readlink(name)
		if err == nil {
			s.hash, err = h.objects.putOrKeep(gitObjects, strings.NewReader(target), int64(len(target)))
		}
		return err
	}
	file, stat, err := dir.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if stat.Ino != s.inode {
		return errChangedDuringRead
	}
	s.hash, err = h.objects.putOrKeep(gitObjects, file, s.size)
	return err
}

// capture reads a file tool's targets and everything below them. It stores them even
// if they are ignored, and up to the size of the whole store.
func (h *History) capture(targets []roots.Path, known *stateCache) tree {
	seen, how := tree{}, readOptions{limit: h.options.MaxBytes, cache: known}
	var mu sync.Mutex
	for _, target := range targets {
		if _, done := seen[target.Abs]; done {
			continue
		}
		if seen[target.Abs] = h.readPath(target, how); !seen[target.Abs].isDir() {
			continue
		}
		markUnreadable := func(p roots.Path, _ error) {
			mu.Lock()
			defer mu.Unlock()
			seen[p.Abs] = state{mode: seen[p.Abs].mode, skipReason: unreadable}
		}
		// The tool goes ahead even if its client has gone, so this must too.
		err := walk.Walker{Hidden: true, Unreadable: markUnreadable, Visit: func(e *walk.Entry) bool {
			s := h.readEntry(e.Dir(), e.Name, how)
			if s.isDir() && e.IsGit() {
				s.skipReason = gitDirectory
			}
			mu.Lock()
			defer mu.Unlock()
			seen[e.Path.Abs] = s
			return s.skipReason == covered
		}}.Walk(context.Background(), target)
		if err != nil {
			markUnreadable(target, err)
		}
	}
	return seen
}
