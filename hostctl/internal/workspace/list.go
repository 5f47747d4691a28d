package workspace

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"bulkhead/hostctl/internal/program"
)

// maxParallel limits how many workspaces are contacted at the same time. A remote one mostly
// waits, and takes a few of DevPod's processes meanwhile.
const maxParallel = 24

// InParallel calls each with every index below n, a bounded number at a time.
func InParallel(n int, each func(i int)) {
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i := range n {
		group.Go(func() error { each(i); return nil })
	}
	_ = group.Wait() // No call fails.
}

// List describes every workspace, in the order of their names.
func (h *Host) List(ctx context.Context, console Console) ([]Report, error) {
	all := []Report{}
	err := h.ListInParts(ctx, console, func(part []Report, _ []string) { all = append(all, part...) })
	return sortedByName(all), err
}

// listWait is how long the reports that are ready wait for another.
const listWait = 3 * time.Second

// ListInParts is List for a reader who should not wait for a workspace that hangs. It calls show with
// all the reports, or, if the answers stop coming, with those that it has and the names of the others,
// and later with more. Each workspace has the query limit to answer in.
//
// If one backend fails and another gives a useful answer, the failure is only a line on the console.
func (h *Host) ListInParts(ctx context.Context, console Console, show func(part []Report, waiting []string)) error {
	all := h.inventory(ctx)
	if all.lastErr != nil {
		if len(all.workspaces) == 0 && all.answeredLast == "" {
			return all.lastErr
		}
		console.Say("The list may be incomplete: %v", all.lastErr)
	}
	var waiting []string
	for _, w := range all.workspaces {
		waiting = append(waiting, w.Name)
	}
	answers := make(chan Report, len(waiting))
	go InParallel(len(waiting), func(i int) { answers <- h.describeListed(ctx, all.workspaces[i]) })

	var part []Report
	for len(waiting) > 0 {
		select {
		case report := <-answers:
			i := slices.Index(waiting, report.Name)
			part, waiting = append(part, report), slices.Delete(waiting, i, i+1)
		case <-time.After(listWait):
			if len(part) > 0 {
				show(sortedByName(part), waiting)
				part = nil
			}
		}
	}
	if ctx.Err() == nil {
		show(sortedByName(part), nil)
	}
	return context.Cause(ctx)
}

func (h *Host) describeListed(ctx context.Context, listed Workspace) Report {
	ctx, cancel := program.WithTimeout(ctx, h.Limits.Query, "asking the workspace")
	defer cancel()
	w, err := open(ctx, listed)
	if err != nil {
		return Report{Workspace: w, Problem: err.Error()}
	}
	return h.Describe(ctx, w)
}

func sortedByName(reports []Report) []Report {
	slices.SortFunc(reports, func(a, b Report) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Container, b.Container))
	})
	return reports
}
