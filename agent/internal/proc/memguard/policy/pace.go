package policy

import (
	"cmp"
	"slices"
	"time"

	"bulkhead/agent/internal/proc/procfs"
)

const (
	// firstWorkerPercent is the share of the room that is kept for the top-ranked worker until
	// its program's size is known. The other workers share the rest.
	firstWorkerPercent = 70
	// firstWorkerExcess is the percentage by which the top-ranked worker may outgrow all earlier
	// workers of its program. A Rust compiler takes that much more once its siblings have finished
	// and it may start more threads.
	firstWorkerExcess = 40
	// maxPausedWorkers is the number of paused workers at which the process that starts them
	// is paused too. Each holds a few megabytes, and a bare `make -j` starts hundreds.
	maxPausedWorkers = 8
)

// pace chooses the workers to pause. It is the banker's algorithm, with estimated sizes as the
// claims. Growing workers are ranked, largest first. Each one runs if any headroom is left
// after reserving what those before it may still need. So the first can finish, and the memory
// that it frees lets the next one finish.
func (now *History) pace(s Sample, margins Margins, workers []*worker) Decision {
	var growing []*worker
	var held int64
	for _, w := range workers {
		if w.growing(margins) {
			growing = append(growing, w)
			held += w.Size
		} else if w.command.Peer && w.leaf && w.State == procfs.Stopped {
			// Another guard has paused it. Its memory counts, but it is not ranked, because it
			// may never run again.
			held += w.Size
		}
	}
	slices.SortFunc(growing, func(a, b *worker) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.PID, b.PID))
	})

	spare := s.Memory.Headroom() - margins.Reserve
	room := spare + held
	decision := Decision{Contended: len(growing) > 1 && held > room/16 && s.Memory.Used >= s.Memory.Limit/8}
	now.paced = len(growing) > 1 && held > room/4 && s.Memory.Used >= s.Memory.Limit/4
	if spare > margins.Reserve {
		now.firstPausedSince = 0
	}
	if len(growing) == 0 || held <= room/4 || s.Memory.Used < s.Memory.Limit/4 {
		return decision
	}

	now.pauseByRank(s, margins, growing, spare, room)
	if first := growing[0]; first.pause {
		now.firstPausedSince = cmp.Or(now.firstPausedSince, s.At)
		first.pause = s.At-now.firstPausedSince < maxFirstWorkerPause(s, margins, first, workers)
	}
	pauseDispatchers(workers, s.Memory.Headroom() < 2*margins.Reserve)
	keepPipelinesFlowing(growing, workers)
	for _, w := range workers {
		if w.pause {
			decision.Pause = append(decision.Pause, w.ID)
		}
	}
	return decision
}

// pauseByRank shares out the spare headroom in order of rank, and marks the workers that get
// none to be paused.
func (now *History) pauseByRank(s Sample, margins Margins, growing []*worker, spare, room int64) {
	// An estimate is not used once a live worker has outgrown it.
	outgrown := map[program]bool{}
	for _, w := range growing {
		if w.Size > withMargin(now.programs[w.history.program].largest) {
			outgrown[w.history.program] = true
		}
	}
	worstCase := func(w *worker) int64 { return max(room*firstWorkerPercent/100, w.Size+w.Size/4) }
	// worstCaseSpare is what would be spare if every estimate were wrong.
	worstCaseSpare := spare - (worstCase(growing[0]) - growing[0].Size)
	// cannotAllFit means that the estimates show that some workers must wait in any case.
	var expectedTotal int64
	for _, w := range growing {
		expectedTotal += now.programs[w.history.program].typical
	}
	cannotAllFit := expectedTotal > room
	anySpare, computing := spare > 0, 0

	for rank, w := range growing {
		estimate := now.programs[w.history.program]
		known := !outgrown[w.history.program]
		nearlyFull := known && withMargin(w.Size) >= estimate.largest

		var needed int64 // A paused worker needs a little extra, or it would be resumed and paused in turn.
		if w.Paused {
			needed = margins.SlowKill / 2
		}
		switch {
		case !w.pausable:
		case anySpare && now.commands[w.command.ID].size < s.Memory.Limit/32:
			// A small command, such as `git status`, does not queue behind a build.
		case spare <= needed:
			w.pause = true
		case computing >= s.CPUs && (cannotAllFit || worstCaseSpare <= needed) && !nearlyFull && len(growing) > s.CPUs+1:
			// With every processor busy, running one more worker risks memory and gains no
			// speed. The exception is the last worker, which would otherwise run alone at the
			// end.
			w.pause = true
		}
		if w.pause {
			continue
		}

		expected := worstCase(w)
		if known && rank == 0 {
			expected = max(withMargin(estimate.typical), min(estimate.largest+estimate.largest*firstWorkerExcess/100, expected))
		} else if known {
			expected = withMargin(estimate.typical)
		}
		spare -= max(expected-w.Size, w.Size/16)
		if !nearlyFull && (w.Paused || w.history.busy(s.At)) {
			computing++
		}
	}
}

// withMargin adds a tenth to a size, because workers of one program differ by about that much.
func withMargin(size int64) int64 { return size + size/10 }

// maxFirstWorkerPause returns how long even the top-ranked worker may be paused, in the hope
// that a steady worker finishes and frees its memory. The wait is limited because the steady
// one may be a server, or may be waiting for the paused one.
func maxFirstWorkerPause(s Sample, margins Margins, first *worker, workers []*worker) time.Duration {
	var wait time.Duration
	pipeline := first.pipeline()
	for _, w := range workers {
		if !w.leaf || w.Size < margins.MinWorker || !w.history.running || w == first || pipeline[w.ID] {
			continue
		}
		// A worker that is still growing is worth waiting for only if it cannot be paused,
		// because then it will finish or be killed.
		if !w.history.steady && (w.pausable || w.command.Peer) {
			continue
		}
		alike := w.Name == first.Name && first.Size <= withMargin(w.history.peak)
		sibling := w.command == first.command
		busy := s.At-w.history.busyAt < time.Second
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

// pauseDispatchers pauses the make, xargs or shell that starts workers, if many of them are
// already paused or memory is nearly full.
func pauseDispatchers(workers []*worker, full bool) {
	queued := map[*Command]int{}
	for _, w := range workers {
		if w.pause {
			queued[w.command]++
		}
	}
	for _, w := range workers {
		if n := queued[w.command]; w.isDispatcher() && w.pausable && (n >= maxPausedWorkers || n > 1 && full) {
			w.pause = true
		}
	}
}

// keepPipelinesFlowing unpauses every process that shares a pipeline with a running worker,
// which would otherwise block.
func keepPipelinesFlowing(growing, workers []*worker) {
	for _, runner := range slices.DeleteFunc(slices.Clone(growing), func(w *worker) bool { return w.pause }) {
		pipeline := runner.pipeline()
		for _, w := range workers {
			w.pause = w.pause && !pipeline[w.ID]
		}
	}
}
