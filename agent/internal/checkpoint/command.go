package checkpoint

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"bulkhead/agent/internal/roots"
	"bulkhead/agent/internal/tripwire"
)

// span is the time in which one command runs.
type span struct {
	*History
	// since is the newest step at the start.
	since int
	began time.Time
	call  *Call // nil for what a command has left running
	// warns picks the protected changes to warn of.
	warns func(roots.Path, change) bool

	mu     sync.Mutex
	marker *os.File
	phase  phase
}

// Observe makes a step of a shell command. Call it before the command starts,
// and what it returns when the command has ended, for the result's notices.
func (h *History) Observe(ctx context.Context, line string) (after func() (notices []string)) {
	return h.observe(ctx, line, func(p roots.Path, _ change) bool { return !tripwire.Sees(p) })
}

func (h *History) observe(ctx context.Context, line string, warns func(roots.Path, change) bool) func() []string {
	call := callIn(ctx)
	m := marker{Tool: "shell_exec", Subject: clip(line), Began: time.Now()}
	if call != nil {
		m.Tool = call.tool
	}
	s, err := h.open(ctx, m)
	if err != nil {
		return func() []string { return []string{cannotUndo(err)} }
	}
	if s.call, s.warns, s.began = call, warns, time.Now(); call.attend(s) {
		s.enterPhase(attended, starting)
	} else {
		s.enterPhase(detached, starting)
	}
	return s.end
}

// Watch makes a step of what a tool does to the roots by running a program,
// until it calls done. It does nothing unless ctx comes from Begin.
func Watch(ctx context.Context, subject string) (done func()) {
	call := callIn(ctx)
	if call == nil {
		return func() {}
	}
	// git writes to its own config as a matter of course.
	after := call.history.observe(ctx, subject, func(_ roots.Path, c change) bool { return !c.rewires() })
	return func() { call.notify(after()...) }
}

// open sets the marker before it scans, so that file tools keep the index true
// from then on.
func (h *History) open(ctx context.Context, m marker) (*span, error) {
	ctx, cancel := h.patiently(ctx, errSlowScan)
	defer cancel()
	if err := h.enter(ctx); err != nil {
		return nil, err
	}
	s := &span{History: h, phase: starting}
	var err error
	if s.since, err = h.newestID(); err == nil {
		s.marker, err = h.store.mark(m)
	}
	h.ledger.release()
	if err != nil {
		return nil, err
	}
	if err := h.await(ctx, func() outcome { return h.refresh(ctx) }).err; err != nil {
		unmark(s.marker)
		return nil, err
	}
	return s, nil
}

var (
	errSlowScan = errors.New("scanning the workspace is taking too long")
	errStopping = errors.New("the agent is stopping")
)

// await runs task in the background, where it goes on if ctx ends first.
func (h *History) await(ctx context.Context, task func() outcome) outcome {
	done := make(chan outcome, 1)
	if !h.background(func() { done <- task() }) {
		return outcome{err: errStopping}
	}
	select {
	case result := <-done:
		return result
	case <-ctx.Done():
		return outcome{err: context.Cause(ctx)}
	}
}

// enterPhase moves on to next from one of the given phases, and reports whether it did.
func (s *span) enterPhase(next phase, from ...phase) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(from, s.phase) {
		s.phase = next
		if _, err := s.marker.WriteAt([]byte{byte(next)}, 0); err != nil {
			s.options.Log.Warn("a command's marker was not updated", "error", err)
		}
	}
	return s.phase == next
}

func (s *span) end() []string {
	alone := time.Since(s.began) >= s.options.Brief && s.enterPhase(endedAlone, detached)
	s.enterPhase(ended, attended, detached)
	ctx, cancel := s.patiently(context.Background(), errSlowScan)
	defer cancel()
	result := s.await(ctx, func() outcome {
		result := s.refresh(s.life)
		if result.err == nil {
			unmark(s.marker)
		} else {
			unlock(s.marker) // A later scan finds it abandoned, and records it.
		}
		return result
	})
	name := markerName(s.marker)
	if errors.Is(result.err, errStopping) {
		unlock(s.marker)
	}
	if errors.Is(result.err, errSlowScan) {
		return []string{"What this changed is still being recorded, as " + reason(result.err) + "; it will appear in list_checkpoints."}
	}
	changes, ids, shared := s.recorded(name)
	if slices.Contains(result.spans, name) {
		changes = append(changes, result.unrecorded...)
	} else if result.err == nil {
		result.err = errors.New("the checkpoints were deleted while it ran")
	}
	s.call.made(newest(ids))
	notices := s.describe(changes, ids, shared, alone)
	if result.err != nil {
		notices = append(notices, cannotUndo(result.err))
	}
	return notices
}

// recorded gathers the steps that were recorded for the time in which it ran.
func (s *span) recorded(name string) (changes []change, ids []int, shared bool) {
	all, _ := s.store.ids() // Only the notice depends on it.
	for _, id := range all {
		if id <= s.since {
			continue
		}
		if head, _ := s.store.readHead(id); slices.Contains(head.Spans, name) {
			_, more, _ := s.readStep(id)
			changes, ids, shared = append(changes, more...), append(ids, id), shared || len(head.Spans) > 1
		}
	}
	return changes, ids, shared
}
