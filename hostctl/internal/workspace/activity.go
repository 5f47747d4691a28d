package workspace

import (
	"context"
	"io"
	"path/filepath"
	"time"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/program"
)

// activity returns a workspace's counts and the time of its last use. For one that is not
// running, they are those that were last seen.
func (h *Host) activity(ctx context.Context, w Workspace, limit time.Duration) (clone.Activity, error) {
	if w.State != Running {
		return h.Clones.LastActivity(w.baselineKey()), nil
	}
	ctx, cancel := program.WithTimeout(ctx, limit, "counting the changes")
	defer cancel()
	baseline, err := h.Clones.Baseline(w.baselineKey())
	// An older clone gets its baseline from its origin, and a listing should not wait for a server.
	if err != nil || (baseline == nil && (!w.Cloned || !filepath.IsAbs(w.Source))) {
		return clone.Activity{LastActivity: w.Guest.LastActivity(ctx)}, err
	}
	work, err := h.Work(ctx, w, Console{Progress: io.Discard}) // This saves the counts.
	if err != nil {
		return clone.Activity{}, err
	}
	return h.Clones.LastActivity(w.baselineKey()), work.Close()
}

// saveActivity records the counts of a snapshot that was just taken.
func (h *Host) saveActivity(ctx context.Context, w Workspace, work *clone.Work) error {
	summary, err := work.Summary(ctx)
	if err != nil {
		return err
	}
	return h.Clones.SaveActivity(w.baselineKey(), clone.Activity{
		Work:         &clone.Counts{Commits: len(summary.Commits), ChangedFiles: len(summary.Files), CountedAt: time.Now()},
		LastActivity: w.Guest.LastActivity(ctx),
	})
}
