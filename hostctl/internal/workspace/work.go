package workspace

import (
	"cmp"
	"context"
	"errors"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/internal/fault"
)

// WhileRunning calls use with the workspace running. One that is stopped is started, without its
// hooks if it can be, and is stopped again afterwards.
func (h *Host) WhileRunning(ctx context.Context, w Workspace, console Console, use func(Workspace) error) (err error) {
	// Without the lock, one hostctl could stop the workspace while another is using it.
	unlock, err := h.Lock(ctx, w.Name+useLockSuffix, console)
	if err != nil {
		return err
	}
	defer unlock()
	if !w.Remote || w.State == Stopped {
		if w, err = open(ctx, w); err != nil {
			return err
		}
	}
	if w.State == Stopped {
		console.Say("Starting %s for a moment to read it", w.Name)
		defer func() { err = errors.Join(err, w.Instance.Stop(context.WithoutCancel(ctx), console)) }()
		if err := startToRead(ctx, w, console); err != nil {
			return err
		}
		w.State = Running
	}
	if _, err := w.Inside(); err != nil {
		return err
	}
	return use(w)
}

// startToRead starts a stopped workspace. A new container runs the project's hooks, which the work
// in it may have broken, so their failure is no obstacle to reading it.
func startToRead(ctx context.Context, w Workspace, console Console) error {
	if !w.Ephemeral {
		return w.Instance.StartWithoutHooks(ctx)
	}
	err := w.Instance.Start(ctx, w, Request{Console: console})
	if err != nil {
		if now, _ := open(ctx, w); now.State == Running {
			console.Say("%v", fault.Cause(err))
			return nil
		}
	}
	return err
}

// MarkStart records the files of a workspace that uses a folder in place, as the point from which
// its changes count. It does nothing for a clone, whose starting point was recorded when it was made.
func (h *Host) MarkStart(ctx context.Context, w Workspace, console Console) error {
	if w.Cloned {
		return nil
	}
	return h.WhileRunning(ctx, w, console, func(w Workspace) error {
		baseline, err := h.Clones.NewBaseline(ctx, w.baselineKey())
		if err != nil {
			return err
		}
		work, err := baseline.Receive(ctx, w.Guest, w.ProjectDir)
		if err != nil {
			return err
		}
		return work.Close()
	})
}

// baselineKey is the workspace's folder, or its name if it has no folder on the host.
func (w Workspace) baselineKey() string { return cmp.Or(w.Folder, w.Name) }

// Work returns what was done in a workspace since its starting point. The caller must close it.
func (h *Host) Work(ctx context.Context, w Workspace, console Console) (work *clone.Work, err error) {
	if baseline, err := h.Clones.Baseline(w.baselineKey()); err != nil {
		return nil, err
	} else if baseline == nil && !w.Cloned && w.OwnsFiles {
		return nil, fault.New(fault.NotFound, "%s works on a copy of %s, and hostctl has no starting point for it", w.Name, w.Source).
			Next("Fetch its commits as `hostctl status %s` shows, or make the next workspace with --branch.", w.Name)
	} else if baseline == nil && !w.Cloned {
		return nil, fault.New(fault.NotFound, "%s works on %s itself, and no run has recorded a starting point there", w.Name, w.Source).
			Next("Use git in that folder, or begin with `hostctl run`.")
	}
	err = h.WhileRunning(ctx, w, console, func(w Workspace) (err error) {
		if work, err = h.receive(ctx, w); err != nil {
			return err
		}
		return h.saveActivity(ctx, w, work)
	})
	if err != nil && work != nil {
		return nil, errors.Join(err, work.Close())
	}
	return work, err
}

// receive takes a snapshot of a running workspace. A clone that an older hostctl made gets its baseline here.
func (h *Host) receive(ctx context.Context, w Workspace) (*clone.Work, error) {
	baseline, err := h.Clones.Baseline(w.baselineKey())
	if baseline == nil && err == nil {
		baseline, err = h.Clones.NewBaseline(ctx, w.baselineKey())
	}
	if err != nil {
		return nil, err
	}
	return baseline.Receive(ctx, w.Guest, w.ProjectDir)
}

// Summary returns a workspace's commits and changed files.
func (h *Host) Summary(ctx context.Context, w Workspace, console Console) (clone.Summary, error) {
	work, err := h.Work(ctx, w, console)
	if err != nil {
		return clone.Summary{}, err
	}
	summary, err := work.Summary(ctx)
	return summary, errors.Join(err, work.Close())
}
