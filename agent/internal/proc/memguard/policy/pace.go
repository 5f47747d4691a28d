package policy

import (
	"cmp"
	"slices"
	"time"

	"bulkhead/agent/internal/proc/procfs"
)

const (
	// unknownShare is the percentage of the room that is kept for the first
	// worker until its program's size is known. The others wait in the rest.
	unknownShare = 70
	// queueLength is how many paused workers make a command's dispatcher wait
	// too. Each holds a few megabytes, and a bare `make -j` starts hundreds.
	queueLength = 8
)

// pace is the banker's algorithm with estimates for claims. Growing workers
// are ranked, largest first. Each in turn runs if any headroom is left after
// setting aside what those before it may still need. So the first can finish,
// and what it then frees lets the next one finish.
func (now *History) pace(s Sample, margins Margins, workers []*worker) Decision {
	var growers []*worker
	var held int64
	for _, w := range workers {
		if w.growing(margins) {
			growers = append(growers, w)
			held += w.Size
		} else if w.command.Peer && w.leaf && w.State == procfs.Stopped {
			// It shares the room, but has no rank: nothing says that it will ever run.
			held += w.Size
		}
	}
	slices.SortFunc(growers, func(a, b *worker) int { return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.PID, b.PID)) })

	spare := s.Memory.Headroom() - margins.Reserve
	room := spare + held
	decision := Decision{Contended: len(growers) > 1 && held > room/16 && s.Memory.Used >= s.Memory.Limit/8}
	now.paced = len(growers) > 1 && held > room/4 && s.Memory.Used >= s.Memory.Limit/4
	if spare > margins.Reserve {
		now.heldSince = 0
	}
	if len(growers) == 0 || held <= room/4 || s.Memory.Used < s.Memory.Limit/4 {
		return decision
	}

	now.ration(s, margins, growers, spare, room)
	if first := growers[0]; first.pause {
		now.heldSince = cmp.Or(now.heldSince, s.At)
		first.pause = s.At-now.heldSince < worthWaiting(s, margins, first, workers)
	}
	holdDispatchers(workers, s.Memory.Headroom() < 2*margins.Reserve)
	keepPipelinesFlowing(growers, workers)
	for _, w := range workers {
		if w.pause {
			decision.Pause = append(decision.Pause, w.ID)
		}
	}
	return decision
}

// ration hands out the spare headroom in order of rank.
func (now *History) ration(s Sample, margins Margins, growers []*worker, spare, room int64) {
	// An estimate is void once a live worker has outgrown it.
	outgrown := map[program]bool{}
	for _, w := range growers {
		if w.Size > padded(now.programs[w.track.program].largest) {
			outgrown[w.track.program] = true
		}
	}
	worstCase := func(w *worker) int64 { return max(room*unknownShare/100, w.Size+w.Size/4) }
	// safe is what would be spare if every estimate were wrong.
	safe := spare - (worstCase(growers[0]) - growers[0].Size)
	roomy, computing := spare > 0, 0

	for rank, w := range growers {
		a := now.programs[w.track.program]
		known := !outgrown[w.track.program]
		nearlyFull := known && padded(w.Size) >= a.largest

		var needed int64 // a paused worker waits for a little more, or it would flap
		if w.Paused {
			needed = margins.Floor / 2
		}
		switch {
		case !w.pausable:
		case roomy && now.trends[w.command.ID].size < s.Memory.Limit/32:
			// A small command, such as `git status`, does not queue behind a build.
		case spare <= needed:
			w.pause = true
		case computing >= s.CPUs && safe <= needed && !nearlyFull && len(growers) > s.CPUs+1:
			// With every processor busy, one more worker is all risk and no gain,
			// unless it is the last and would be left to finish alone.
			w.pause = true
		}
		if w.pause {
			continue
		}

		expected := worstCase(w)
		if known && rank == 0 {
			expected = max(padded(a.typical), min(padded(a.largest), expected))
		} else if known {
			expected = padded(a.typical)
		}
		spare -= max(expected-w.Size, w.Size/16)
		if !nearlyFull && (w.Paused || w.track.busy(s.At)) {
			computing++
		}
	}
}

// padded allows for workers of one program to differ by a tenth.
func padded(size int64) int64 { return size + size/10 }

// worthWaiting is how long even the first worker may be paused, in the hope
// that a steady one finishes and frees its memory. It is bounded, because that
// one may be a server, or be waiting for the first.
func worthWaiting(s Sample, margins Margins, first *worker, workers []*worker) time.Duration {
	var wait time.Duration
	pipeline := first.pipeline()
	for _, w := range workers {
		if !w.leaf || w.Size < margins.Worker || !w.track.running || w == first || pipeline[w.ID] {
			continue
		}
		// A worker that we cannot pause will finish or be ended, steady or not.
		if !w.track.steady && (w.pausable || w.command.Peer) {
			continue
		}
		alike := w.Name == first.Name && first.Size <= padded(w.track.peak)
		sibling := w.command == first.command
		busy := s.At-w.track.busyAt < time.Second
		switch {
		case busy && sibling && alike:
			wait = max(wait, 10*time.Minute)
		case busy && sibling, alike && (sibling || busy || w.command.Line == first.command.Line):
			wait = max(wait, 30*time.Second)
		case sibling, alike:
			wait = max(wait, 3*time.Second)
		}
	}
	return wait
}

// holdDispatchers keeps new workers from joining a queue that is long, or that
// has little room left.
func holdDispatchers(workers []*worker, full bool) {
	queued := map[*Command]int{}
	for _, w := range workers {
		if w.pause {
			queued[w.command]++
		}
	}
	for _, w := range workers {
		if n := queued[w.command]; w.dispatches() && w.pausable && (n >= queueLength || n > 1 && full) {
			w.pause = true
		}
	}
}

// keepPipelinesFlowing runs whatever a running worker reads from or writes to.
func keepPipelinesFlowing(growers, workers []*worker) {
	for _, runner := range slices.DeleteFunc(slices.Clone(growers), func(w *worker) bool { return w.pause }) {
		pipeline := runner.pipeline()
		for _, w := range workers {
			w.pause = w.pause && !pipeline[w.ID]
		}
	}
}
