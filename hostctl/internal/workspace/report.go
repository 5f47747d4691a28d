package workspace

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/internal/contract"
)

// Report is a workspace with the status of its agent and its use of memory.
type Report struct {
	Workspace
	// Agent is nil unless the container runs and has one.
	Agent *contract.Status `json:"agent,omitempty"`
	// Memory is known only for containers on the local engine. A limit of 0 means none.
	MemoryUsed  int64 `json:"memoryUsedBytes,omitempty"`
	MemoryLimit int64 `json:"memoryLimitBytes,omitempty"`
	clone.Activity
	// Problem says why a part of the report is missing.
	Problem string `json:"problem,omitempty"`
}

func (w Workspace) report(agent *contract.Status) Report {
	report := Report{Workspace: w, Agent: agent, MemoryLimit: w.MaxMemory}
	if w.Cloned && !w.Remote {
		report.Branch = cmp.Or(clone.CurrentBranch(w.Folder), w.Branch)
	}
	return report
}

// Describe reports on a workspace, and starts nothing.
func (h *Host) Describe(ctx context.Context, w Workspace) Report {
	report := w.report(nil)
	var activityErr error
	report.Activity, activityErr = h.activity(ctx, w, h.Limits.Query)
	if w.Unreachable != nil {
		report.Problem = w.Unreachable.Error()
	}
	if w.State != Running {
		return report
	}
	if w.Remote && (w.Cloned || w.OwnsFiles) {
		// The provider has its own copy of the files, so only git in there knows the branch.
		report.Branch = cmp.Or(w.Guest.CurrentBranch(ctx), w.Branch)
	}
	var memoryErr error
	report.MemoryUsed, memoryErr = w.Instance.MemoryUsed(ctx)
	status, err := w.Guest.Status(ctx)
	if err == nil {
		report.Agent = &status
	} else if errors.Is(err, guest.ErrNoAgent) {
		err = nil
	}
	if err = cmp.Or(err, memoryErr, activityErr); err != nil {
		report.Problem = err.Error()
	}
	return report
}

// maxParallelReports limits how many workspaces List contacts at the same time.
const maxParallelReports = 8

// List describes every workspace. If one backend fails and another gives a
// useful answer, the failure is only a line on the console.
func (h *Host) List(ctx context.Context, console Console) ([]Report, error) {
	all := h.inventory(ctx)
	if all.lastErr != nil {
		if len(all.workspaces) == 0 && all.answeredLast == "" {
			return nil, all.lastErr
		}
		console.Say("The list may be incomplete: %v", all.lastErr)
	}
	reports := make([]Report, len(all.workspaces))
	var group errgroup.Group
	group.SetLimit(maxParallelReports)
	for i, listed := range all.workspaces {
		group.Go(func() error {
			if w, err := open(ctx, listed); err != nil {
				reports[i] = Report{Workspace: w, Problem: err.Error()}
			} else {
				reports[i] = h.Describe(ctx, w)
			}
			return context.Cause(ctx)
		})
	}
	return reports, group.Wait()
}
