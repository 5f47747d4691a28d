// Package bloat finds what in a workspace would cost a model many tokens and
// teach it little, and gives the globs that keep it out of the model's context.
// It only reads, it stays within a budget of entries and time, and it never
// advises hiding source that git tracks.
package bloat

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/roots"
	"bulkhead/agent/internal/walk"
)

// The ways in which a scan fails.
const (
	NotAllowed       fault.Code = "WORKSPACE_NOT_ALLOWED"
	InvalidWorkspace fault.Code = "INVALID_WORKSPACE"
	ScanFailed       fault.Code = "SCAN_FAILED"
)

// Scanner holds the operator's limits on scans.
type Scanner struct {
	Roots *roots.Set
	// Within, unless empty, narrows where in the roots a scan may start.
	Within     []string
	MaxEntries int
	MaxTime    time.Duration
}

// Query is one scan.
type Query struct {
	Path string
	// LargeFile and LargeLog are the least sizes that are reported, in bytes.
	LargeFile, LargeLog int64
	// MaxDepth is how many levels of directories are entered. A directory that
	// is itself a finding is measured to its full depth.
	MaxDepth       int
	IncludeIgnored bool
}

// Finding is a file or a directory that is better left unread.
type Finding struct {
	// Path is relative to the workspace, and ends in a slash for a directory.
	Path   string
	Kind   Kind
	Reason string
	Size   int64
	Files  int
	// Ignored is set when an ignore file covers it already.
	Ignored bool
	// Glob, in the syntax of a .gitignore, covers it and no tracked source.
	Glob string
}

// Report is the outcome of a scan.
type Report struct {
	Workspace roots.Path
	// Findings come largest first.
	Findings []*Finding
	Files    int
	Size     int64
	Elapsed  time.Duration
	// Truncated is set when a budget ended the scan, so sizes are lower bounds.
	Truncated      bool
	IgnorePatterns int
	// Unverified counts what was passed over because a repository's index could
	// not be read, so that it might be tracked source.
	Unverified int
}

// Scan answers q.
func (s Scanner) Scan(ctx context.Context, q Query) (Report, error) {
	started := time.Now()
	top, err := s.workspace(q.Path)
	if err != nil {
		return Report{}, err
	}
	budget, stop := context.WithTimeout(ctx, s.MaxTime)
	defer stop()
	run := &scan{Query: q, top: top, ignores: loadIgnores(top), tracked: trackedAround(top.Abs)}
	var entries atomic.Int64
	err = walk.Walker{Visit: func(e *walk.Entry) bool {
		if entries.Add(1) > int64(s.MaxEntries) {
			stop()
			return false
		}
		return run.visit(e)
	}}.Walk(budget, top)
	if err != nil && (budget.Err() == nil || ctx.Err() != nil) {
		return Report{}, fault.New(ScanFailed, "the scan did not finish: %w", cause(err)).Next("Check that the directory is readable, and try again.")
	}

	report := run.report
	report.Findings = slices.DeleteFunc(report.Findings, func(f *Finding) bool { return f.Size == 0 && err == nil })
	slices.SortFunc(report.Findings, func(a, b *Finding) int { return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Path, b.Path)) })
	for _, f := range report.Findings {
		// Until the scan is whole, an unseen repository may track a namesake.
		f.Glob = run.tracked.glob(f, err == nil && !run.tooDeep.Load())
	}
	report.Workspace, report.Truncated, report.IgnorePatterns = top, err != nil, run.ignores.count
	report.Elapsed = time.Since(started)
	return report, nil
}

// cause drops a fault's next step, for a fault that gives its own.
func cause(err error) error {
	if f, ok := err.(*fault.Error); ok { //nolint:errorlint // Only the outermost has a step to drop.
		return f.Unwrap()
	}
	return err
}

func (s Scanner) workspace(name string) (roots.Path, error) {
	top, err := s.Roots.Resolve(name)
	if err == nil {
		err = top.CheckRead()
	}
	if code := fault.CodeOf(err); code == roots.Outside || code == roots.Hidden {
		return top, fault.New(NotAllowed, "%w", cause(err)).Next("Scan a directory under %s.", strings.Join(s.Roots.Dirs(), ", "))
	} else if err != nil {
		return top, fault.New(InvalidWorkspace, "%w", cause(err)).Next("Name an existing directory.")
	}
	if len(s.Within) > 0 && !slices.ContainsFunc(s.Within, func(dir string) bool {
		dir, _ = filepath.Abs(dir)
		dir, err := filepath.EvalSymlinks(dir)
		rel, _ := filepath.Rel(dir, top.Abs)
		return err == nil && filepath.IsLocal(rel)
	}) {
		return top, fault.New(NotAllowed, "%s is not under CONTEXT_GUARD_ALLOWED_ROOTS", top).Next("Scan a directory that the variable lists.")
	}
	if stat, err := top.Lstat(); err != nil || walk.KindOf(stat.Mode) != walk.Directory {
		return top, fault.New(InvalidWorkspace, "%s is not a directory", top).Next("Name an existing directory.")
	}
	return top, nil
}

type scan struct {
	Query
	top     roots.Path
	ignores ignores
	tracked *tracked
	tooDeep atomic.Bool
	// measured maps each directory that is a finding to it.
	measured sync.Map

	mu     sync.Mutex
	report Report
}

func (s *scan) visit(e *walk.Entry) bool {
	rel := strings.TrimPrefix(e.Path.Abs[len(s.top.Abs):], "/")
	var owner *Finding
	for dir := path.Dir(rel); dir != "." && owner == nil; dir = path.Dir(dir) {
		if f, ok := s.measured.Load(dir); ok {
			owner = f.(*Finding)
		}
	}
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

func (s *scan) directory(e *walk.Entry, rel string) (descend bool) {
	ignored := e.Ignored() || s.ignores.cover(rel, true)
	passedOver := ignored && !s.IncludeIgnored
	if passedOver && (e.Ignored() || !s.ignores.exceptBelow(rel)) {
		return false
	}
	if reason, doubtful := directoryReason(e.Name); reason != "" && !passedOver {
		// A project of its own may be called build or vendor too.
		if (!doubtful || !isRepository(e.Path.Abs)) && s.clear(e.Path.Abs, doubtful) {
			s.measured.Store(rel, s.add(Finding{Path: rel + "/", Kind: BloatDirectory, Reason: reason, Ignored: ignored}))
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
	if ignored && !s.IncludeIgnored || mayBeSource(kind, e.Name) && !s.clear(e.Path.Abs, true) {
		return nil
	}
	return s.add(Finding{Path: rel, Kind: kind, Reason: reason, Ignored: ignored})
}

// clear reports whether git tracks nothing at or below abs. Where that cannot
// be known, it goes by whether such a path ever holds source.
func (s *scan) clear(abs string, doubtful bool) bool {
	isTracked, known := s.tracked.has(abs)
	if !known && doubtful {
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
	return &f
}
