package tools

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"bulkhead/agent/internal/fs/contextscan"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/internal/mcpserver"
)

const (
	bytesPerToken = 4
	maxFindings   = 100
	maxScanDepth  = 64
)

type optimizeArgs struct {
	WorkspacePath         string  `json:"workspace_path,omitempty" default:"."`
	LargeFileMB           float64 `json:"large_file_mb,omitempty" default:"5" min:"0"`
	LargeLogMB            float64 `json:"large_log_mb,omitempty" default:"1" min:"0"`
	MaxDepth              int     `json:"max_depth,omitempty" default:"12" min:"0"`
	IncludeAlreadyIgnored bool    `json:"include_already_ignored,omitempty"`
}

type optimizeResult struct {
	Status    string `json:"status"`
	Workspace string `json:"workspace"`
	Scan      struct {
		FilesScanned         int     `json:"files_scanned"`
		TotalSize            string  `json:"total_size"`
		TotalSizeBytes       int64   `json:"total_size_bytes"`
		ElapsedSeconds       float64 `json:"elapsed_seconds"`
		Truncated            bool    `json:"truncated"`
		IgnorePatternsLoaded int     `json:"ignore_patterns_loaded"`
	} `json:"scan"`
	Summary struct {
		Findings             int                            `json:"findings"`
		FindingsOmitted      int                            `json:"findings_omitted"`
		ExcludableSize       string                         `json:"excludable_size"`
		ExcludableSizeBytes  int64                          `json:"excludable_size_bytes"`
		EstimatedTokensSaved int64                          `json:"estimated_tokens_saved"`
		ByKind               map[contextscan.Kind]kindTotal `json:"by_kind"`
	} `json:"summary"`
	ExcludeGlobs []string      `json:"exclude_globs"`
	Findings     []scanFinding `json:"findings"`
	Guidance     string        `json:"guidance"`
}

type kindTotal struct {
	Count     int   `json:"count"`
	SizeBytes int64 `json:"size_bytes"`
}

type scanFinding struct {
	Path            string           `json:"path"`
	Kind            contextscan.Kind `json:"kind"`
	Reason          string           `json:"reason"`
	Size            string           `json:"size"`
	SizeBytes       int64            `json:"size_bytes"`
	FileCount       int              `json:"file_count"`
	EstimatedTokens int64            `json:"estimated_tokens"`
	AlreadyIgnored  bool             `json:"already_ignored"`
}

// Optimizer declares optimize_workspace_context.
func Optimizer(scanner contextscan.Scanner) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name: "optimize_workspace_context",
		Description: "Find what would waste your context (dependencies, build output, logs, binaries, bundles, lock files), " +
			"ranked by tokens, with exclude_globs to avoid. Changes nothing.",
		JSONErrors: true,
	}, func(ctx context.Context, call *mcpserver.Call, args optimizeArgs) (mcpserver.Reply, error) {
		bytes := func(mib float64) int64 { return int64(math.Min(mib, 1<<40) * (1 << 20)) }
		report, err := scanner.Scan(ctx, contextscan.Query{
			Path: args.WorkspacePath, LargeFile: bytes(args.LargeFileMB), LargeLog: bytes(args.LargeLogMB),
			MaxDepth: min(args.MaxDepth, maxScanDepth), IncludeIgnored: args.IncludeAlreadyIgnored,
		})
		if err != nil {
			return mcpserver.Reply{}, err
		}
		fitting := sort.Search(min(len(report.Findings), maxFindings), func(n int) bool {
			reply, _ := mcpserver.JSON(summarizeScan(report, n+1))
			return len(reply.Text) > call.Budget
		})
		return mcpserver.JSON(summarizeScan(report, fitting))
	})
}

// summarizeScan totals all the findings and lists the largest few.
func summarizeScan(report contextscan.Report, listed int) optimizeResult {
	r := optimizeResult{Status: "ok", Workspace: report.Workspace.Abs, ExcludeGlobs: []string{}, Findings: []scanFinding{}}
	r.Scan.FilesScanned, r.Scan.TotalSize, r.Scan.TotalSizeBytes = report.Files, resources.Size(report.Size), report.Size
	r.Scan.ElapsedSeconds = float64(report.Elapsed/time.Millisecond) / 1000
	r.Scan.Truncated, r.Scan.IgnorePatternsLoaded = report.Truncated, report.IgnorePatterns

	s := &r.Summary
	s.Findings, s.FindingsOmitted, s.ByKind = len(report.Findings), len(report.Findings)-listed, map[contextscan.Kind]kindTotal{}
	for _, f := range report.Findings {
		s.ExcludableSizeBytes += f.Size
		s.ByKind[f.Kind] = kindTotal{s.ByKind[f.Kind].Count + 1, s.ByKind[f.Kind].SizeBytes + f.Size}
	}
	s.ExcludableSize, s.EstimatedTokensSaved = resources.Size(s.ExcludableSizeBytes), s.ExcludableSizeBytes/bytesPerToken

	for _, f := range report.Findings[:listed] {
		r.Findings = append(r.Findings, scanFinding{f.Path, f.Kind, f.Reason, resources.Size(f.Size), f.Size, f.Files, f.Size / bytesPerToken, f.Ignored})
		if !slices.Contains(r.ExcludeGlobs, f.Glob) {
			r.ExcludeGlobs = append(r.ExcludeGlobs, f.Glob)
		}
	}

	r.Guidance = "Do not read what exclude_globs match. They are in .gitignore syntax, ready for .cursorignore, .aiignore or a deny list."
	if len(report.Findings) == 0 {
		r.Guidance = "Nothing more needs excluding."
	}
	if s.FindingsOmitted > 0 {
		r.Guidance += " Only the largest findings are listed: ignore these and scan again, or scan a subdirectory."
	}
	if report.Truncated {
		r.Guidance += " The scan reached its budget, so sizes are lower bounds: scan a subdirectory, or raise --scan-max-files or --scan-max-seconds."
	}
	if report.Unverified > 0 {
		r.Guidance += fmt.Sprintf(" Paths left out because git's index could not be read, so they may be tracked source: %d.", report.Unverified)
	}
	return r
}
