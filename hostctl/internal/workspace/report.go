package workspace

import (
	"cmp"
	"context"
	"errors"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Report is a workspace with the status of its agent and its use of memory.
type Report struct {
	Workspace
	// Agent is nil unless the container runs and has one.
	Agent *contract.Status `json:"agent,omitempty"`
	// The use of memory is known only for containers on the local engine. A limit of 0 means none.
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
	if w.State != Running {
		report.Activity, report.Problem = h.Clones.LastActivity(w.baselineKey()), w.WhyDown
		if w.Unreachable != nil {
			report.Problem = w.Unreachable.Error()
		}
		return report
	}
	// The agent is asked first, because counting the changes of a large project can use up the time.
	status, err := w.Guest.Status(ctx)
	switch {
	case err == nil:
		report.Agent = &status
	case errors.Is(err, guest.ErrNoAgent):
		err = nil
	case fault.CodeOf(err) == NotRunning:
		report.State, report.Problem = Stopped, err.Error()
		return report
	}
	var memoryErr, activityErr error
	report.MemoryUsed, memoryErr = w.Instance.MemoryUsed(ctx)
	if w.Remote && (w.Cloned || w.OwnsFiles) {
		// The provider has its own copy of the files, so only git in there knows the branch.
		report.Branch = cmp.Or(w.Guest.CurrentBranch(ctx), w.Branch)
	}
	report.Activity, activityErr = h.activity(ctx, w, h.Limits.Query)
	if err = cmp.Or(err, memoryErr, activityErr); err != nil {
		report.Problem = err.Error()
	}
	return report
}
