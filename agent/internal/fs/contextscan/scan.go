package contextscan

import (
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
)

// scan classifies the entries of one walk. Its methods are called concurrently.
type scan struct {
	Query
	top     roots.Path
	ignores ignores
	tracked *tracked
	tooDeep atomic.Bool

	mu     sync.Mutex
	report Report
	// measured has the directories that are findings, by their relative paths.
	measured map[string]*Finding
}

func (s *scan) visit(e *walk.Entry) bool {
	rel, _ := roots.Below(s.top.Abs, e.Path.Abs)
	owner := s.enclosingFinding(rel)
	if e.Kind == walk.Directory {
		return owner != nil || s.directory(e, rel)
	}
	stat, err := e.Stat()
	if e.Kind != walk.File || err != nil {
		return false
	}
	if owner == nil {
		owner = s.file(e, rel, stat.Size)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report.Files++
	s.report.Size += stat.Size
	if owner != nil {
		owner.Files++
		owner.Size += stat.Size
	}
	return false
}

// enclosingFinding gives the finding that rel lies in, or nil.
func (s *scan) enclosingFinding(rel string) (owner *Finding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for dir := path.Dir(rel); dir != "." && owner == nil; dir = path.Dir(dir) {
		owner = s.measured[dir]
	}
	return owner
}

func (s *scan) directory(e *walk.Entry, rel string) (descend bool) {
	ignored := e.Ignored() || s.ignores.cover(rel, true)
	skipped := ignored && !s.IncludeIgnored
	if skipped && (e.Ignored() || !s.ignores.hasExceptionBelow(rel)) {
		return false
	}
	if reason, ambiguous := directoryReason(e.Name); reason != "" && !skipped {
		switch {
		// A nested repository may be called build or vendor too.
		case ambiguous && isRepository(e.Path.Abs), !ignored && hasScripts(e):
			s.tracked.markAsSource(e.Name)
		case s.untracked(e.Path.Abs, ambiguous):
			s.add(Finding{Path: rel + "/", Kind: BloatDirectory, Reason: reason, Ignored: ignored})
			return true
		}
	}
	if e.Depth > s.MaxDepth {
		s.tooDeep.Store(true)
		return false
	}
	s.tracked.enter(e.Path.Abs)
	return true
}

func (s *scan) file(e *walk.Entry, rel string, size int64) *Finding {
	kind, reason := s.classify(e.Name, size)
	if kind == "" {
		return nil
	}
	ignored := e.Ignored() || s.ignores.cover(rel, false)
	if ignored && !s.IncludeIgnored || mayBeSource(kind, e.Name) && !s.untracked(e.Path.Abs, true) {
		return nil
	}
	return s.add(Finding{Path: rel, Kind: kind, Reason: reason, Ignored: ignored})
}

// untracked reports whether git tracks nothing at or below abs. If the index cannot be read, a
// path whose name is ambiguous counts as tracked. A split, sparse or SHA-256 index cannot be read,
// and nor can one over maxIndex.
func (s *scan) untracked(abs string, ambiguous bool) bool {
	isTracked, known := s.tracked.has(abs)
	if !known && ambiguous {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.report.Unverified++
		return false
	}
	return !isTracked
}

func (s *scan) add(f Finding) *Finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report.Findings = append(s.report.Findings, &f)
	if dir, isDir := strings.CutSuffix(f.Path, "/"); isDir {
		s.measured[dir] = &f
	}
	return &f
}
