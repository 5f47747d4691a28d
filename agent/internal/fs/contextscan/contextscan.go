// Package contextscan finds what in a workspace would cost a model many tokens and
// teach it little, and gives the globs that keep it out of the model's context.
// It only reads, it stays within a budget of entries and time, and it never
// advises hiding source that git tracks, or a directory of scripts.
package contextscan

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/fault"
)

// The ways in which a scan fails.
const (
	NotAllowed       fault.Code = "WORKSPACE_NOT_ALLOWED"
	InvalidWorkspace fault.Code = "INVALID_WORKSPACE"
	ScanFailed       fault.Code = "SCAN_FAILED"
)

// WithinSetting is how errors refer to Scanner.Within.
const WithinSetting fault.Term = "the list of scan roots"

// Scanner holds the settings that limit scans.
type Scanner struct {
	Roots *roots.Set
	// Within, unless it is empty, lists the absolute directories in which a scan may start.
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
	// Glob is a .gitignore pattern that matches the finding and no tracked source.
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
	// Unverified counts the paths that were left out because a repository's index could not be
	// read, so they might be tracked source.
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
	run := &scan{Query: q, top: top, ignores: loadIgnores(top), tracked: loadTracked(top.Abs), measured: map[string]*Finding{}}
	var entries atomic.Int64
	err = walk.Walker{Visit: func(e *walk.Entry) bool {
		if entries.Add(1) > int64(s.MaxEntries) {
			stop()
			return false
		}
		return run.visit(e)
	}}.Walk(budget, top)
	if err != nil && (budget.Err() == nil || ctx.Err() != nil) {
		return Report{}, fault.New(ScanFailed, "the scan did not finish: %w", fault.Cause(err)).Next("Check that the directory is readable, and try again.")
	}

	report := run.report
	report.Findings = slices.DeleteFunc(report.Findings, func(f *Finding) bool { return f.Size == 0 && err == nil })
	slices.SortFunc(report.Findings, func(a, b *Finding) int { return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Path, b.Path)) })
	for _, f := range report.Findings {
		// If the scan is incomplete, a repository that it did not reach may track a directory
		// of the same name.
		f.Glob = run.tracked.glob(f, err == nil && !run.tooDeep.Load())
	}
	report.Workspace, report.Truncated, report.IgnorePatterns = top, err != nil, run.ignores.count
	report.Elapsed = time.Since(started)
	return report, nil
}

func (s Scanner) workspace(name string) (roots.Path, error) {
	top, err := s.Roots.Resolve(name)
	if err == nil {
		err = top.CheckRead()
	}
	if code := fault.CodeOf(err); code == roots.Outside || code == roots.Hidden {
		return top, fault.New(NotAllowed, "%w", fault.Cause(err)).Next("Scan a directory under %s.", strings.Join(s.Roots.Dirs(), ", "))
	} else if err != nil {
		return top, fault.New(InvalidWorkspace, "%w", fault.Cause(err)).Next("Name an existing directory.")
	}
	if len(s.Within) > 0 && !slices.ContainsFunc(s.Within, func(dir string) bool {
		dir, err := filepath.EvalSymlinks(dir)
		return err == nil && roots.Within(dir, top.Abs)
	}) {
		return top, fault.New(NotAllowed, "%s is outside what %s allows", top, WithinSetting).
			Next("Scan a directory under %s.", strings.Join(s.Within, ", "))
	}
	if stat, err := top.Lstat(); err != nil || walk.KindOf(stat.Mode) != walk.Directory {
		return top, fault.New(InvalidWorkspace, "%s is not a directory", top).Next("Name an existing directory.")
	}
	return top, nil
}
