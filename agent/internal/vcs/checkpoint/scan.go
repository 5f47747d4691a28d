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
	// maxReadFactor is how many times the store's size limit one scan may read. Source
	// code compresses by about that factor.
	maxReadFactor = 3
	// maxReaders bounds the compressors, which take a megabyte each.
	maxReaders = 4
)

var errTooLarge = errors.New("the workspace is too large to snapshot (list its data and build folders in .gitignore)")

// scan compares the roots with the index. It first stats everything, so that a tree
// beyond the limits is refused before any of it is stored. It then reads the files
// that may have changed. It holds scanLock but not txLock.
type scan struct {
	*History
	serial uint64
	began  time.Time
	// keepCovered means that covered paths stay covered, whatever the ignore rules now
	// say. It is set while a command runs, since the command may have changed those rules.
	keepCovered bool
	// folders is nil if every directory is to be listed.
	folders map[string]*folder
	abort   context.CancelCauseFunc

	mu          sync.Mutex
	found       tree // the states that are not the index's
	toRead      []pendingRead
	entries     int
	bytesToRead int64
}

type pendingRead struct {
	path roots.Path
	how  readOptions
}

func (s *scan) run(ctx context.Context) error {
	ctx, s.abort = context.WithCancelCause(ctx)
	defer s.abort(nil)
	s.checkFolders()
	for _, top := range s.tops {
		if !s.index.markSeen(top.Abs, s.serial).exists() {
			s.found[top.Abs] = state{mode: unix.S_IFDIR}
		}
		walker := walk.Walker{Hidden: true, Visit: s.visit, Unreadable: s.markUnreadable}
		if err := walker.Walk(ctx, top); err != nil && ctx.Err() == nil {
			return err
		}
	}
	for _, dir := range s.options.GitDirs {
		s.index.markSeen(dir, s.serial)
		s.found[dir] = state{mode: unix.S_IFDIR, skipReason: gitDirectory, hash: gitDirHash(dir)}
	}
	inParallel(len(s.toRead), maxReaders, func(i int) {
		if file := s.toRead[i]; ctx.Err() == nil {
			now := s.readPath(file.path, file.how)
			now.racy = now.racy || now.isDir() // It has replaced the file since the walk, and was not listed.
			s.note(file.path.Abs, now)
		}
	})
	s.toRead = nil
	return context.Cause(ctx)
}

func (s *scan) visit(e *walk.Entry) (descend bool) {
	if files.IsTemporary(e.Name) {
		return false
	}
	stat, err := e.Stat()
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.markUnreadable(e.Path.Parent(), err)
		}
		return false
	}
	was, now := s.index.markSeen(e.Path.Abs, s.serial), stateOf(&stat, s.began)
	if now.isDir() {
		if now.skipReason = s.dirSkipReason(e, was, now); now.skipReason == gitDirectory {
			now.hash = gitDirHash(e.Path.Abs)
		}
	} else if now.stored() {
		limit := s.options.MaxFileSize
		if now.size > maxIgnoredFile && (!s.keepCovered || !was.stored()) && e.Ignored() {
			limit = min(limit, maxIgnoredFile)
		}
		if now.isLink() || now.size <= limit {
			if !was.stored() || !was.stillDescribes(now) {
				s.queueRead(pendingRead{e.Path, readOptions{limit: limit, was: was}}, now.size)
			}
			return false
		}
		now.skipReason = tooLarge
	}
	if now != was {
		s.checkLimits(was, 0)
		s.note(e.Path.Abs, now)
	}
	return now.isDir() && now.skipReason == covered && (now != was || !s.canSkip(e.Path.Abs))
}

// dirSkipReason says why a directory is skipped, if it is.
func (s *scan) dirSkipReason(e *walk.Entry, was, now state) skipReason {
	open := was.isDir() && was.skipReason == covered
	switch {
	case e.IsGit():
		return gitDirectory
	case (!s.keepCovered || !open) && e.Ignored():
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
	}
}

func (s *scan) note(path string, now state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found[path] = now
}

func (s *scan) queueRead(file pendingRead, size int64) {
	s.checkLimits(file.how.was, size)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.toRead = append(s.toRead, file)
}

// checkLimits counts a changed entry against the limits.
func (s *scan) checkLimits(was state, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !was.exists() {
		s.entries++
	}
	if s.bytesToRead += size; s.entries > maxEntries || s.bytesToRead > maxReadFactor*s.options.MaxBytes {
		s.abort(errTooLarge)
	}
}

// updates lists the differences between the scan and the index. It needs txLock.
func (s *scan) updates() []change {
	for path, e := range s.index.entries {
		if e.seenInScan != s.serial {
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

// realChanges picks the updates of the index that are changes to the workspace. An
// entry that was only added to the index or dropped from it, because its directory
// became covered or skipped, is not one.
func (h *History) realChanges(updates []change, now tree) (changes []change) {
	for _, u := range updates {
		if !u.visible() {
			continue
		}
		if p, ok := h.locate(u.path); u.inGitDir() || ok && h.index.knows(u.path, p.Root.Dir) && !now.underSkippedDir(u.path) {
			changes = append(changes, u)
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
	return changes
}
