package policy

import (
	"slices"
	"time"
)

// reaction is how long the guard allows itself from the last harmless sample
// to the kill. It has no scheduling priority, and may wait that long for a core.
const reaction = 50 * time.Millisecond

// offender returns the command to end, or 0. One is ended only when the
// headroom is nearly gone, usage is still rising, and pausing has had its turn.
func (now *History) offender(s Sample, margins Margins, workers []*worker) int {
	left := s.Memory.Headroom() + s.Memory.Swap
	speed := now.pull
	running := false
	for _, w := range workers {
		if w.growing(margins) && !w.pause {
			speed, running = max(speed, w.track.speed()), true
		}
	}
	floor := min(max(int64(speed*reaction.Seconds()), margins.Floor), margins.Brake)
	if !running && slices.ContainsFunc(workers, func(w *worker) bool { return w.pause }) {
		floor = margins.Floor / 2 // whatever was fast is paused
	}
	pausing := slices.ContainsFunc(workers, func(w *worker) bool { return w.pause && w.track.running })
	if left >= floor || pausing && left >= margins.Floor {
		now.mark, now.calmUntil = s.Memory.Used, 0
		return 0
	}
	now.mark = min(now.mark, s.Memory.Used)
	rise := s.Memory.Used - now.mark
	if s.At < now.calmUntil && (left >= margins.Floor || rise < 2*mib) || rise < mib && left > 0 {
		return 0
	}

	// The blame goes to recent growth, so that a runaway is ended and not the
	// large, quiet server beside it. Size counts a little, for slow leaks.
	var worst *Command
	var most float64
	for i, c := range s.Commands {
		t := now.trends[c.ID]
		blame := t.growth + float64(t.size)/32
		switch {
		case c.Filling:
			blame += float64(s.Memory.Shared)
		case t.size < margins.Floor:
			continue // ending it would free nothing
		case left >= margins.Floor && t.growth < float64(margins.Floor):
			continue // the growth is not a command's, and may yet stop
		}
		if blame > most {
			worst, most = &s.Commands[i], blame
		}
	}
	if worst == nil || worst.Peer {
		return 0
	}
	return worst.ID
}
