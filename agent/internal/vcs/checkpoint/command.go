package checkpoint

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"bulkhead/agent/internal/fs/lockfile"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/vcs/protectwatch"
)

var (
	errSlowScan = errors.New("scanning the workspace is taking too long")
	errStopping = errors.New("the agent is stopping")
	errDeleted  = errors.New("the checkpoints were deleted while it ran")
)

// span is the time from before a command's first process starts until after its
// last one has exited. Its marker exists for all of that time, so no scan can
// take one of the command's changes for a person's.
type span struct {
	*History
	marker *lockfile.File
	// call is nil once no call waits for the command.
	call *Call
	// warns picks the changes to protected files that the notices warn of.
	warns func(roots.Path, change) bool

	// reported is the newest step that the next notices leave out.
	reported int
	// detached is when the command went into the background, if it has.
	detached time.Time
}

// Observe is a jobs.Observer that records what a command changes.
func (h *History) Observe(ctx context.Context, start jobs.Start) jobs.Listener {
	s, err := h.beginSpan(ctx, start.Job.Line, start.Background)
	if err != nil {
		return func(jobs.Event) []string { return []string{cannotUndo(err)} }
	}
	s.warns = func(p roots.Path, _ change) bool { return !protectwatch.Covers(p) }
	return func(event jobs.Event) []string {
		if event.Kind == jobs.Detached {
			return s.detach()
		}
		return s.end()
	}
}

// Watch records what a tool does to the roots by running programs, until the
// tool calls done. It does nothing unless ctx comes from Begin.
func Watch(ctx context.Context, subject string) (done func()) {
	call := callIn(ctx)
	if call == nil {
		return func() {}
	}
	s, err := call.history.beginSpan(ctx, subject, false)
	if err != nil {
		return func() { call.notify(cannotUndo(err)) }
	}
	// Git writes its own config, and the .git file of each submodule, as a matter of course.
	s.warns = func(p roots.Path, c change) bool { return p.Name() != ".git" && !c.gitConfigChanged() }
	return func() { call.notify(s.end()...) }
}

// beginSpan creates the marker before it scans, so that file tools keep the index up
// to date from then on.
func (h *History) beginSpan(ctx context.Context, subject string, inBackground bool) (*span, error) {
	s := &span{History: h, call: callIn(ctx)}
	m := marker{Tool: "job", Subject: clip(subject), Began: time.Now()}
	if s.call != nil {
		m.Tool = s.call.tool
	}
	ctx, cancel := h.withMaxWait(ctx, errSlowScan)
	defer cancel()
	err := h.lockTx(ctx)
	if err != nil {
		return nil, err
	}
	if s.reported, err = h.newestID(); err == nil {
		s.marker, err = h.store.createMarker(m)
	}
	h.txLock.release()
	if err == nil {
		err = h.await(ctx, func() scanResult { return h.refresh(ctx) }).err
	}
	if err != nil {
		s.marker.Remove()
		h.sweepIfDue() // It may make the room that the scan lacked.
		return nil, err
	}
	if inBackground {
		s.enterBackground()
	} else {
		s.setPhase(foreground)
	}
	return s, nil
}

// await runs task in the background, where it goes on if ctx ends first.
func (h *History) await(ctx context.Context, task func() scanResult) scanResult {
	done := make(chan scanResult, 1)
	if !h.background(func() { done <- task() }) {
		return scanResult{err: errStopping}
	}
	select {
	case result := <-done:
		return result
	case <-ctx.Done():
		return scanResult{err: context.Cause(ctx)}
	}
}

func (s *span) setPhase(next phase) {
	if err := setPhase(s.marker, next); err != nil {
		s.options.Log.Warn("a command's marker was not updated", "error", err)
	}
}

func (s *span) enterBackground() {
	s.call, s.detached = nil, time.Now()
	s.setPhase(background)
}

// detach records and describes what the command has changed so far. The span stays open.
func (s *span) detach() []string {
	if !s.detached.IsZero() {
		return nil
	}
	s.setPhase(ended)
	defer s.enterBackground()
	return s.report(func() scanResult { return s.refresh(s.life) })
}

// end records and describes the rest of the command's changes.
func (s *span) end() []string {
	switch {
	case s.detached.IsZero():
		s.setPhase(ended)
	case time.Since(s.detached) < s.options.ShortRun:
		s.setPhase(endedBackground)
	default:
		s.setPhase(endedLongBackground)
	}
	if s.life.Err() != nil {
		defer s.marker.Abandon() // The next agent records it.
	}
	return s.report(func() scanResult {
		result := s.refresh(s.life)
		if result.err == nil {
			s.marker.Remove()
		} else {
			s.marker.Abandon() // A later scan records it.
		}
		return result
	})
}

// report runs a scan and describes the steps since the last report.
func (s *span) report(scan func() scanResult) []string {
	defer s.sweepIfDue() // Any earlier, both would hold a large step in memory.
	ctx, cancel := s.withMaxWait(context.Background(), errSlowScan)
	defer cancel()
	result := s.await(ctx, scan)
	if errors.Is(result.err, errSlowScan) {
		return []string{s.options.Names.Sprintf("What this changed is still being recorded, as %s; it will appear in %s.", reason(result.err), ListSteps)}
	}
	name := filepath.Base(s.marker.Path())
	r := s.recordedFor(name)
	if slices.Contains(result.spans, name) {
		r.changes = append(r.changes, result.unrecorded...)
	} else if result.err == nil {
		result.err = errDeleted
	}
	if len(r.steps) > 0 {
		s.reported = r.steps[len(r.steps)-1].ID
		s.call.noteStep(s.reported)
	}
	if result.err != nil {
		return append([]string{cannotUndo(result.err)}, s.describe(r)...)
	}
	return s.describe(r)
}

// recorded is what changed while a command ran.
type recorded struct {
	steps   []Step
	changes []change
	// shared means that other commands were running too.
	shared bool
}

func (s *span) recordedFor(name string) (r recorded) {
	ids, _ := s.store.ids() // Only the notices depend on it.
	for _, id := range ids {
		if id <= s.reported {
			continue
		}
		if head, _ := s.store.readHead(id); slices.Contains(head.Spans, name) {
			_, changes, _ := s.readStep(id) // A damaged step has none.
			if r.steps = append(r.steps, head); r.changes == nil {
				r.changes = changes // A large step is not worth copying.
			} else {
				r.changes = append(r.changes, changes...)
			}
			r.shared = r.shared || len(head.Spans) > 1
		}
	}
	return r
}
