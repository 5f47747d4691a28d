package checkpoint

import (
	"context"
	"slices"
	"time"
)

// outcome is what a scan recorded.
type outcome struct {
	serial uint64
	// spans are the commands that were running, and unrecorded their changes
	// that made no step.
	spans      []string
	unrecorded []change
	err        error
}

// refresh brings the index up to date, and gives what has changed to a command
// that was running. Callers that wait together share the next scan.
func (h *History) refresh(ctx context.Context) outcome {
	asked := h.scans.Load()
	if err := h.scanner.acquire(ctx); err != nil {
		return outcome{err: err}
	}
	defer h.sweepIfDue()
	defer h.scanner.release()
	if h.lastScan.serial <= asked {
		s := &scan{History: h, serial: h.scans.Add(1), found: tree{}}
		h.lastScan = outcome{serial: s.serial}
		h.lastScan.err = s.perform(&h.lastScan)
	}
	return h.lastScan
}

// perform outlives the caller's patience, so that a slow first snapshot ends.
func (s *scan) perform(result *outcome) error {
	if err := s.enter(s.life); err != nil {
		return err
	}
	early, err := s.markers()
	if err == nil {
		err = s.index.catchUp()
	}
	s.began, s.entries, s.index.touched = time.Now(), len(s.index.entries), map[string]bool{}
	s.sticky = slices.ContainsFunc(early, marker.started)
	if !s.sticky {
		s.openings++
	}
	if s.sticky || s.openings%fullEvery != 1 {
		s.folders = s.index.arrange()
	}
	s.ledger.release()
	if err == nil {
		err = s.run(s.life)
	}
	if enterErr := s.enter(s.life); enterErr != nil {
		return enterErr
	}
	defer s.ledger.release()
	defer func() { s.index.touched = nil }()
	if err != nil {
		return err
	}
	return s.commit(early, result)
}

// commit writes the step, then the index, and only then forgets the commands
// of dead agents. A kill between two of these repeats a step and loses none.
func (s *scan) commit(early []marker, result *outcome) error {
	running, err := s.markers()
	if err == nil {
		err = s.index.catchUp()
	}
	if err != nil {
		return err
	}
	updates := s.updates()
	if step, ok := s.stepOf(running); ok {
		changes := s.witnessed(updates, s.found)
		_, err := s.record(step, changes)
		if result.spans = step.Spans; err != nil || !worthKeeping(changes) {
			result.unrecorded = changes
		}
		if err != nil {
			return err
		}
	}
	s.found, s.index.touched = nil, nil
	if err := s.index.update(updates); err != nil {
		s.objects.litter.add(s.options.MaxBytes) // Give back the room that the scan took.
		return err
	}
	for _, m := range early {
		if m.file.Stale && !m.stillRunning {
			m.file.Remove()
		}
	}
	if err := s.index.compact(s.store); err != nil {
		s.options.Log.Warn("the checkpoints' index was not compacted", "error", err)
	}
	return nil
}
