package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/guest"
)

// Report is a workspace, with what it said about itself.
type Report struct {
	Workspace
	// Agent is nil unless the container runs and has one.
	Agent *contract.Status `json:"agent,omitempty"`
	// The memory is known for containers on the local engine. No limit is 0.
	MemoryUsed  int64 `json:"memoryUsedBytes,omitempty"`
	MemoryLimit int64 `json:"memoryLimitBytes,omitempty"`
	// Problem says why a part of the report is missing.
	Problem string `json:"problem,omitempty"`
}

func (w Workspace) report(agent *contract.Status) Report {
	report := Report{Workspace: w, Agent: agent}
	if w.local != nil {
		report.MemoryLimit = w.local.Resources.Memory
	}
	if w.Cloned && w.local != nil {
		report.Branch = cmp.Or(clone.CurrentBranch(w.Folder), w.Branch)
	}
	return report
}

// Describe asks a workspace how it is. It starts nothing.
func (h *Host) Describe(ctx context.Context, w Workspace) Report {
	report := w.report(nil)
	if w.unreachable != nil {
		report.Problem = w.unreachable.Error()
	}
	if w.State != Running {
		return report
	}
	var memoryErr error
	if w.local != nil {
		report.MemoryUsed, memoryErr = h.Docker.MemoryUsed(ctx, w.local.ID)
	} else if w.holdsWork() {
		// The provider has its own copy of the files, so only git in there knows the branch.
		report.Branch = cmp.Or(w.guest.CurrentBranch(ctx), w.Branch)
	}
	status, err := w.guest.Status(ctx)
	if err == nil {
		report.Agent = &status
	} else if errors.Is(err, guest.ErrNoAgent) {
		err = nil
	}
	if err = cmp.Or(err, memoryErr); err != nil {
		report.Problem = err.Error()
	}
	return report
}

// askedAtOnce bounds the commands that a listing runs at the same time.
const askedAtOnce = 8

// List describes every workspace. If one backend fails and the other has
// workspaces, the failure is a line on the console.
func (h *Host) List(ctx context.Context, console Console) ([]Report, error) {
	all := h.survey(ctx)
	if err := cmp.Or(all.devpodErr, all.dockerErr); err != nil {
		// Someone who uses only DevPod's remote providers needs no engine.
		if len(all.workspaces) == 0 && (h.DevPod == nil || all.devpodErr != nil) {
			return nil, err
		}
		console.say("The list may be incomplete: %v", err)
	}
	reports := make([]Report, len(all.workspaces))
	var asking sync.WaitGroup
	slots := make(chan struct{}, askedAtOnce)
	for i, listed := range all.workspaces {
		slots <- struct{}{}
		asking.Go(func() {
			defer func() { <-slots }()
			if w, err := h.open(ctx, listed); err != nil {
				reports[i] = Report{Workspace: w, Problem: err.Error()}
			} else {
				reports[i] = h.Describe(ctx, w)
			}
		})
	}
	asking.Wait()
	return reports, context.Cause(ctx)
}

// Logs copies the output of the container's own command.
func (h *Host) Logs(ctx context.Context, w Workspace, follow bool, stdout, stderr io.Writer) error {
	switch {
	case w.local != nil:
		return h.Docker.Logs(ctx, *w.local, follow, stdout, stderr)
	case follow:
		return fault.New(fault.InvalidArgument, "DevPod cannot follow the log of %s", w.Name).Next("Leave out --follow.")
	}
	return h.DevPod.Logs(ctx, w.Name, stdout)
}
