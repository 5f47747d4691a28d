package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
)

const (
	// maxIgnoredFile is the largest ignored file that a scan stores.
	maxIgnoredFile = 1 << 20
	// maxEntries bounds the memory of the index.
	maxEntries = 250_000
	// maxUnread is how many times the store's size one scan may have to read.
	// Source code shrinks about that much.
	maxUnread = 3
	// maxReaders bounds the compressors, which take a megabyte each.
	maxReaders = 4
)

var errTooLarge = errors.New("the workspace is too large to snapshot (list its data and build folders in .gitignore)")

// scan compares the roots with the index. It first only stats, so that a tree
// beyond the limits is refused before any of it is stored, and then reads the
// files that may have changed. It holds the scanner, but not the ledger.
type scan struct {
	*History
	serial uint64
	began  time.Time
	// sticky keeps what is covered so, whatever the ignore rules now say. It is
	// set while a command runs, which may have changed them.
	sticky bool
	// folders is nil where every directory is to be listed.
	folders map[string]*folder
	abort   context.CancelCauseFunc

	mu       sync.Mutex
	found    tree // the states that are not the index's
	suspects []suspect
	entries  int
	unread   int64
}

type suspect struct {
	path roots.Path
	how  sight
}

func (s *scan) run(ctx context.Context) error {
	ctx, s.abort = context.WithCancelCause(ctx)
	defer s.abort(nil)
	s.checkFolders()
	for _, top := range s.tops {
		if !s.index.meet(top.Abs, s.serial).exists() {
			s.found[top.Abs] = state{mode: unix.S_IFDIR}
		}
		walker := walk.Walker{Hidden: true, Visit: s.visit, Unreadable: s.closeDir}
		if err := walker.Walk(ctx, top); err != nil && ctx.Err() == nil {
			return err
		}
	}
	for _, dir := range s.options.GitDirs {
		s.index.meet(dir, s.serial)
		s.found[dir] = state{mode: unix.S_IFDIR, gap: gitDirectory, hash: gitDirHash(dir)}
	}
	inParallel(len(s.suspects), maxReaders, func(i int) {
		if file := s.suspects[i]; ctx.Err() == nil {
			now := s.look(file.path, file.how)
			now.racy = now.racy || now.isDir() // It has replaced the file since the walk, and was not listed.
			s.note(file.path.Abs, now)
		}
	})
	s.suspects = nil
	return context.Cause(ctx)
}

func (s *scan) visit(e *walk.Entry) (descend bool) {
	if files.IsTemporary(e.Name) {
		return false
	}
	stat, err := e.Stat()
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.closeDir(e.Path.Parent(), err)
		}
		return false
	}
	was, now := s.index.meet(e.Path.Abs, s.serial), stateOf(&stat, s.began)
	if now.isDir() {
		if now.gap = s.judge(e, was, now); now.gap == gitDirectory {
			now.hash = gitDirHash(e.Path.Abs)
		}
	} else if now.stored() {
		limit := s.options.MaxFileSize
		if now.size > maxIgnoredFile && (!s.sticky || !was.stored()) && e.Ignored() {
			limit = min(limit, maxIgnoredFile)
		}
		if now.isLink() || now.size <= limit {
			if !was.stored() || !was.vouchesFor(now) {
				s.suspect(suspect{e.Path, sight{limit: limit, was: was}}, now.size)
			}
			return false
		}
		now.gap = tooLarge
	}
	if now != was {
		s.grow(was, 0)
		s.note(e.Path.Abs, now)
	}
	return now.isDir() && now.gap == covered && (now != was || !s.skips(e.Path.Abs))
}

// judge says whether a directory is covered.
func (s *scan) judge(e *walk.Entry, was, now state) gap {
	open := was.isDir() && was.gap == covered
	switch {
	case e.IsGit():
		return gitDirectory
	case (!s.sticky || !open) && e.Ignored():
		return ignoredFolder
	case (!open || !was.vouchesFor(now)) && e.Path.IsGitDir():
		return gitDirectory
	}
	return covered
}

func (s *scan) closeDir(p roots.Path, err error) {
	stat, statErr := p.Lstat()
	switch {
	case p.Rel == ".":
		s.abort(roots.Explain("list", p.Abs, err))
	case !unseen(err).exists():
		// It was replaced after its stat, so the next scan lists it again.
	case statErr == nil:
		now := stateOf(&stat, s.began)
		now.gap = unreadable
		s.note(p.Abs, now)
	}
}

func (s *scan) note(path string, now state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found[path] = now
}

func (s *scan) suspect(file suspect, size int64) {
	s.grow(file.how.was, size)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.suspects = append(s.suspects, file)
}

// grow counts a changed entry against the limits.
func (s *scan) grow(was state, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !was.exists() {
		s.entries++
	}
	if s.unread += size; s.entries > maxEntries || s.unread > maxUnread*s.options.MaxBytes {
		s.abort(errTooLarge)
	}
}

// updates lists what the index should learn from the scan. It needs the ledger.
func (s *scan) updates() []change {
	for path, e := range s.index.entries {
		if e.seenBy != s.serial {
			s.found[path] = state{}
		}
	}
	updates := make([]change, 0, len(s.found))
	for path, now := range s.found {
		if was := s.index.get(path); now != was && !s.index.touched[path] {
			updates = append(updates, change{path, was, now})
		}
	}
	return updates
}

// witnessed picks, from updates of the index, those that show a change. An
// entry that has only come into view or gone out of it shows none.
func (h *History) witnessed(updates []change, now tree) (changes []change) {
	for _, u := range updates {
		if !u.visible() {
			continue
		}
		if p, ok := h.locate(u.path); u.inGitDir() || ok && h.index.knows(u.path, p.Root.Dir) && !now.underClosed(u.path) {
			changes = append(changes, u)
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
	return changes
}
