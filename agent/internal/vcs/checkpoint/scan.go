package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"slices"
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
	// maxReadFactor is how many times the store's size limit one scan may read. Source
	// code compresses by about that factor.
	maxReadFactor = 3
	// maxReaders bounds the compressors, which take a megabyte each.
	maxReaders = 4
)

var errTooLarge = errors.New("the workspace is too large to snapshot (list its data and build folders in .gitignore)")

// scan compares the roots with the index. It first stats what is in its scope, so that a
// tree beyond the limits is refused before any of it is stored. It then reads the files
// that may have changed. It holds scanLock but not txLock.
type scan struct {
	*History
	serial uint64
	began  time.Time
	// keepCovered means that covered paths stay covered, whatever the ignore rules now
	// say. It is set while a command runs, since the command may have changed those rules.
	keepCovered bool
	// gitObjects has the object directories that the scan reuses, by their working tree.
	gitObjects map[string]string
	scope      scope
	abort      context.CancelCauseFunc

	mu          sync.Mutex
	found       table           // the states that are not the index's
	listed      map[string]bool // the directories that were listed, and not only visited
	worktrees   []string        // the directories that have a .git
	gitDirs     []string
	entries     int
	filesToRead int
	bytesToRead int64
}

func (s *scan) run(ctx context.Context) error {
	ctx, s.abort = context.WithCancelCause(ctx)
	defer s.abort(nil)
	s.listed, s.gitObjects = map[string]bool{}, map[string]string{}
	firstSnapshot := s.entries == 0
	if !s.tracker.begin(s.scope) {
		s.checkFolders()
	}
	for _, top := range s.tops {
		if !s.index.markSeen(top.Abs, s.serial).exists() {
			s.note(top.Abs, state{mode: unix.S_IFDIR})
		}
		s.enter(top.Abs, false)
		walker := walk.Walker{Hidden: true, Visit: s.visit, Only: s.only, Unreadable: s.markUnreadable}
		if err := walker.Walk(ctx, top); err != nil && ctx.Err() == nil {
			return err
		}
	}
	for _, dir := range s.options.GitDirs {
		s.index.markSeen(dir, s.serial)
		s.note(dir, state{mode: unix.S_IFDIR, skipReason: gitDirectory, hash: gitDirHash(dir)})
		s.noteGitDir(dir)
	}
	if ctx.Err() == nil {
		// In a first snapshot, each of these takes long over git's index.
		var reusing sync.WaitGroup
		reusing.Go(func() { s.reuseGitObjects(firstSnapshot) })
		changed := s.readGitDirs()
		reusing.Wait()
		s.noteGitItems(changed)
	}
	toRead := slices.Collect(s.unread)
	inParallel(len(toRead), maxReaders, func(i int) {
		if ctx.Err() == nil {
			s.read(toRead[i])
		}
	})
	return context.Cause(ctx)
}

// unread yields the files that may have changed, and whose content the scan does not know yet.
func (s *scan) unread(yield func(string) bool) {
	for dir, entries := range s.found.dirs {
		for name, e := range entries {
			if e.unread() && !yield(dir+name) {
				return
			}
		}
	}
}

func (s *scan) read(path string) {
	p, _ := s.locate(path) // The walk has found it in a root.
	how := readOptions{limit: s.options.MaxFileSize, was: s.index.get(path), gitObjects: s.gitObjectsFor(path)}
	how.was.racy = how.was.racy || s.scope.has(path, reread)
	now := s.readPath(p, how)
	now.racy = now.racy || now.isDir() // It has replaced the file since the walk, and was not listed.
	if s.found.get(path).state = now; now.skipReason != covered {
		s.tracker.revisit(path, 0)
	}
}

func (s *scan) visit(e *walk.Entry) (descend bool) {
	if files.IsTemporary(e.Name) {
		return false
	}
	if e.Kind != walk.Other && (e.Kind != walk.Directory || !e.IsGit()) {
		s.tracker.add(e.Path.Abs, e.Kind == walk.Directory)
	}
	stat, err := e.Stat()
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.markUnreadable(e.Path.Parent(), err)
		}
		return false
	}
	was, now := s.index.markSeen(e.Path.Abs, s.serial), stateOf(&stat, s.began)
	if now.isDir() || now.isFile() {
		s.tracker.checkMount(e.Path.Abs, stat.Dev)
	}
	if e.IsGit() {
		s.noteWorktree(e.Path.Parent().Abs)
	}
	if now.isDir() {
		if now.skipReason = s.dirSkipReason(e, was, now); now.skipReason == gitDirectory {
			now.hash = gitDirHash(e.Path.Abs)
			s.noteGitDir(e.Path.Abs)
			s.tracker.revisit(e.Path.Abs, 0)
		}
	} else if now.stored() {
		if s.isSmallEnough(e, was, now) {
			if !was.stored() || !was.stillDescribes(now) || s.scope.has(e.Path.Abs, reread) {
				s.noteChange(e.Path.Abs, was, now)
			}
			return false
		}
		now.skipReason = tooLarge
	}
	if now != was {
		s.noteChange(e.Path.Abs, was, now)
	}
	return now.isDir() && now.skipReason == covered && s.enter(e.Path.Abs, !was.isDir() || was.skipReason != covered)
}

func (s *scan) isSmallEnough(e *walk.Entry, was, now state) bool {
	return now.isLink() || now.size <= s.options.MaxFileSize && (now.size <= maxIgnoredFile || !s.ignores(e, was.stored()))
}

// enter decides whether a directory is listed, and reports whether it has anything to visit.
func (s *scan) enter(dir string, isNew bool) bool {
	if !isNew && !s.scope.lists(dir) {
		return len(s.scope[asDir(dir)]) > 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed[dir] = true
	return true
}

// only confines the walk to the scope, in a directory that is not listed.
func (s *scan) only(dir roots.Path) (names []string, confined bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listed[dir.Abs] {
		return nil, false
	}
	return s.scope.namesIn(dir.Abs), true
}

// ignores reports whether the ignore rules apply to an entry. One that stays covered
// in spite of them is let go by a later scan.
func (s *scan) ignores(e *walk.Entry, wasCovered bool) bool {
	ignored := e.Ignored()
	if ignored && wasCovered && s.keepCovered {
		s.tracker.revisit(e.Path.Abs, 0)
		return false
	}
	return ignored
}

// dirSkipReason says why a directory is skipped, if it is.
func (s *scan) dirSkipReason(e *walk.Entry, was, now state) skipReason {
	open := was.isDir() && was.skipReason == covered
	switch {
	case e.IsGit():
		return gitDirectory
	case s.ignores(e, open):
		return ignoredFolder
	case (!open || !was.stillDescribes(now)) && e.Path.IsGitDir():
		return gitDirectory
	}
	return covered
}

func (s *scan) markUnreadable(p roots.Path, err error) {
	stat, statErr := p.Lstat()
	switch {
	case p.Rel == ".":
		s.abort(roots.Explain("list", p.Abs, err))
	case !stateAfterError(err).exists():
		// It was replaced after its stat, so the next scan lists it again.
	case statErr == nil:
		now := stateOf(&stat, s.began)
		now.skipReason = unreadable
		s.note(p.Abs, now)
		s.tracker.revisit(p.Abs, relist)
	}
}

func (s *scan) note(path string, now state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.set(path, &entry{state: now})
}

func (s *scan) noteWorktree(dir string) {
	s.tracker.addRepository(dir, s.began)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.worktrees = append(s.worktrees, dir)
}

// noteChange is note for an entry that counts against the limits.
func (s *scan) noteChange(path string, was, now state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.set(path, &entry{state: now})
	if !was.exists() {
		s.entries++
	}
	if now.unread() {
		s.filesToRead++
		s.bytesToRead += now.size
	}
	if s.entries > maxEntries || s.bytesToRead > maxReadFactor*s.options.MaxBytes {
		s.abort(errTooLarge)
	}
}
