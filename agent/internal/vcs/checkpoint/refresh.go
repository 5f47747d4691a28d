package checkpoint

import (
	"context"
	"slices"
	"time"
)

// scanResult is what a scan recorded.
type scanResult struct {
	serial uint64
	// spans names the commands that were running. unrecorded has their changes, if those
	// made no step.
	spans      []string
	unrecorded []change
	err        error
}

// refresh scans the roots and updates the index. If commands are running, what has
// changed becomes a step of one of them. Callers that wait at the same time share the
// next scan.
func (h *History) refresh(ctx context.Context) scanResult {
	asked := h.scans.Load()
	if err := h.scanLock.acquire(ctx); err != nil {
		return scanResult{err: err}
	}
	defer h.scanLock.release()
	if h.lastScan.serial <= asked {
		s := &scan{History: h, serial: h.scans.Add(1), found: newTable()}
		h.lastScan = scanResult{serial: s.serial}
		h.lastScan.err = s.scanAndCommit(&h.lastScan)
		h.tracker.end(h.lastScan.err)
	}
	return h.lastScan
}

// scanAndCommit scans the roots and records what changed. It goes on after its caller has stopped
// waiting, so that a slow first snapshot is finished.
func (s *scan) scanAndCommit(result *scanResult) error {
	if err := s.lockTx(s.life); err != nil {
		return err
	}
	early, err := s.markers()
	if err == nil {
		err = s.index.catchUp()
	}
	s.began, s.entries = time.Now(), s.index.entries.size
	s.keepCovered = slices.ContainsFunc(early, marker.started)
	if !s.keepCovered {
		s.idleScans++
	}
	if err != nil {
		s.txLock.release()
		return err
	}
	s.scope, s.index.touched, s.index.scanning = s.index.touched, scope{}, true
	s.txLock.release()
	err = s.run(s.life)
	if lockErr := s.lockTx(s.life); lockErr != nil {
		return lockErr
	}
	defer s.txLock.release()
	if err == nil {
		err = s.commit(early, result)
	}
	if s.index.scanning = false; err != nil {
		s.index.touched.addEverything() // The scan's scope is lost.
	}
	return err
}

// commit writes the step, then updates the index, and then removes the markers of dead
// agents. In that order, a kill can repeat a step but cannot lose one.
func (s *scan) commit(early []marker, result *scanResult) error {
	running, err := s.markers()
	if err == nil {
		err = s.index.catchUp()
	}
	if err != nil {
		return err
	}
	s.reconcile()
	if step, ok := s.stepOf(running); ok {
		changes := s.changes()
		_, err := s.record(step, changes)
		if result.spans = step.Spans; err != nil || !worthKeeping(changes) {
			result.unrecorded = changes
		}
		if err != nil {
			return err
		}
	}
	if err := s.index.merge(&s.found); err != nil {
		s.objects.gcCounter.add(s.options.MaxBytes) // A sweep then removes the objects that this scan stored.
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
