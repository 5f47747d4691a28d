package policy

import (
	"maps"
	"math"
	"time"

	"bulkhead/agent/internal/proc/procfs"
)

// History is what earlier samples showed. It is a value: Decide makes a new one.
type History struct {
	at        time.Duration
	processes map[procfs.ID]processHistory
	commands  map[int]commandHistory // by command ID
	programs  map[program]sizeEstimate

	paced            bool          // whether workers were being paced in the last sample
	firstPausedSince time.Duration // when the top-ranked worker was paused too, or 0 if memory has been freed since

	used           int64
	rate, peakRate float64        // growth in bytes a second: smoothed, and its recent peak
	outside        commandHistory // the memory of all that is not a command
	baselineUsed   int64          // the usage against which further growth is measured
	noKillUntil    time.Duration  // when the last killed command will have freed its memory
}

// processHistory tracks the growth of one process. Its durations count only time in which the
// process could have grown, so a process that is paused or waits for a processor does not seem
// to have stopped growing.
type processHistory struct {
	program                     program
	command                     int
	size, peak                  int64
	grownSize                   int64   // its size when it last grew
	recentGrowth, recentSeconds float64 // bytes gained lately, and in how many seconds
	cpu                         time.Duration
	busyAt                      time.Duration // when it last used a processor
	growingFor                  time.Duration // from its first sample until it last grew
	stableFor                   time.Duration // since it last grew
	longestPlateau              time.Duration // the longest time without growth after which it grew again
	steady                      bool          // whether it seems to have reached its full size
	running                     bool          // whether it is neither paused nor stopped
}

// commandHistory tracks the total size of one command.
type commandHistory struct {
	size   int64
	growth float64 // bytes gained lately
	exempt bool    // whether it is left alone until memory is no longer short
}

// update returns the history with a new size folded in.
func (h commandHistory) update(size int64, elapsed time.Duration) commandHistory {
	return commandHistory{size, max(0, h.growth*decay(elapsed, time.Second)+float64(size-h.size)), h.exempt}
}

// program identifies a kind of worker by its command line and its process name.
type program struct{ line, name string }

// sizeEstimate is how large the earlier workers of a program became.
type sizeEstimate struct{ largest, typical int64 }

// Estimate is a sizeEstimate with its program's name, as it is kept between agents.
type Estimate struct {
	Name    string `json:"name"`
	Largest int64  `json:"largest"`
	Typical int64  `json:"typical"`
}

// Estimates returns what has been learned of the programs of a command line.
func (now *History) Estimates(line string) (estimates []Estimate) {
	for p, estimate := range now.programs {
		if p.line == line {
			estimates = append(estimates, Estimate{p.name, estimate.largest, estimate.typical})
		}
	}
	return estimates
}

// recall takes in the estimates that a new command brings, unless there are newer ones.
func (now *History) recall(c *Command) {
	if len(c.Estimates) == 0 {
		return
	}
	programs := map[program]sizeEstimate{}
	for _, e := range c.Estimates {
		programs[program{c.Line, e.Name}] = sizeEstimate{e.Largest, e.Typical}
	}
	if len(now.programs) < maxPrograms {
		maps.Copy(programs, now.programs)
	}
	now.programs = programs
}

const (
	// A worker is steady once it has not grown for its settle time, which lies within these
	// bounds. The lower bound is the delay that pacing adds for workers that would have fitted
	// anyway.
	minSettleTime = 150 * time.Millisecond
	maxSettleTime = 3 * time.Second
	// busyWindow spans several of the 10 ms ticks in which processor time is counted.
	busyWindow = 100 * time.Millisecond
	// maxPrograms bounds what a long-lived agent remembers.
	maxPrograms = 512
)

// advance folds a sample into the history, and lists its processes.
func advance(past History, s Sample, margins Margins) (History, []*worker) {
	now := past
	now.at, now.used = s.At, s.Memory.Used
	now.processes = make(map[procfs.ID]processHistory, len(past.processes))
	now.commands = make(map[int]commandHistory, len(s.Commands))
	elapsed := s.At - past.at
	if len(past.commands) == 0 { // Nothing was running, so there is no growth to measure.
		now.rate, now.peakRate, now.baselineUsed = 0, 0, s.Memory.Used
	} else if elapsed > 0 {
		growthRate := float64(s.Memory.Used-past.used) / elapsed.Seconds()
		now.rate = growthRate + (past.rate-growthRate)*decay(elapsed, 20*time.Millisecond)
		now.peakRate = max(now.rate, past.peakRate*decay(elapsed, 100*time.Millisecond))
	}

	var workers []*worker
	outside := s.Memory.Used
	for i := range s.Commands {
		c := &s.Commands[i]
		var size int64
		for _, w := range workersOf(c) {
			before, seen := past.processes[w.ID]
			if !seen {
				before = processHistory{cpu: w.CPU, busyAt: s.At}
			}
			w.history = before.update(w, s.At, elapsed, seen)
			if w.history.steady && !before.steady && w.leaf {
				now.learn(w.history, margins)
			}
			now.processes[w.ID] = w.history
			size += w.Size
			workers = append(workers, w)
		}
		before, seen := past.commands[c.ID]
		if !seen {
			now.firstPausedSince = 0
			now.recall(c)
		}
		if !seen && c.Peer { // Another guard's command may have been this large for hours.
			before.size = size
		}
		now.commands[c.ID] = before.update(size, elapsed)
		outside -= size
	}
	if now.outside = past.outside.update(outside, elapsed); len(past.commands) == 0 {
		now.outside.growth = 0
	}
	// A process disappears from the samples before the kernel has freed its pages. So after an
	// exit, another command is killed only if usage rises further.
	for id, before := range past.commands {
		if before.size-now.commands[id].size >= margins.SlowKill {
			now.baselineUsed = s.Memory.Used
		}
	}
	now.learnFromExits(past, margins)
	return now, workers
}

// learnFromExits learns from the largest worker of each program that has finished.
func (now *History) learnFromExits(past History, margins Margins) {
	finished := map[program]processHistory{}
	for id, h := range past.processes {
		if _, alive := now.processes[id]; alive || h.peak < margins.MinWorker {
			continue
		}
		now.firstPausedSince = 0
		// A worker that ended while paused, or with its whole command, may not have reached
		// its full size.
		if now.commands[h.command].size > 0 && h.running && h.peak > finished[h.program].peak {
			finished[h.program] = h
		}
	}
	for _, h := range finished {
		now.learn(h, margins)
	}
}

// update returns the history with a new sample of the process folded in.
func (h processHistory) update(w *worker, at, elapsed time.Duration, seen bool) processHistory {
	worked := w.CPU - h.cpu
	h.program, h.command = program{w.command.Line, w.Name}, w.command.ID
	if worked > 0 || w.State == procfs.Running {
		h.busyAt = at
	}
	var activeTime time.Duration // the time in which it could have grown
	switch {
	case !seen || !h.running:
	case w.State == procfs.Sleeping:
		activeTime = min(elapsed, max(h.stableFor, 50*time.Millisecond)) // One late sample must not make it look steady.
	default:
		activeTime = min(worked, max(elapsed, 10*time.Millisecond))
	}
	h.stableFor += activeTime
	if seen {
		kept := decay(activeTime, 50*time.Millisecond)
		h.recentGrowth, h.recentSeconds = h.recentGrowth*kept+float64(w.Size-h.size), h.recentSeconds*kept+activeTime.Seconds()
	}
	h.size, h.peak, h.cpu = w.Size, max(h.peak, w.Size), w.CPU
	h.running = !w.Paused && w.State != procfs.Stopped

	if w.Size >= h.grownSize+max(mib, h.grownSize/64) {
		if h.stableFor < maxSettleTime { // After a longer pause in growth, a new phase has begun.
			h.longestPlateau, h.growingFor = max(h.longestPlateau, h.stableFor), h.growingFor+h.stableFor
		}
		h.grownSize, h.stableFor = w.Size, 0
	}
	// A garbage-collected heap that returns to its earlier size does not count as growing,
	// unless it had shrunk to less than half.
	shrunk := 2*w.Size < h.grownSize
	h.grownSize = min(h.grownSize, 2*w.Size)

	// Compilers stop growing between phases, so a worker that is still computing needs longer
	// to count as steady. One that has given most of its memory back is about to exit.
	settleTime := max(minSettleTime, 3*h.longestPlateau)
	if h.busy(at) {
		settleTime = max(settleTime, h.growingFor/2)
	}
	h.steady = shrunk || h.stableFor > 0 && h.steady || h.stableFor >= min(settleTime, maxSettleTime)
	return h
}

// growthRate is how many bytes a second the process takes while it has a processor. On a busy
// machine that is several times its average rate.
func (h processHistory) growthRate() float64 {
	return max(0, h.recentGrowth) / max(h.recentSeconds, 0.02)
}

func (h processHistory) busy(at time.Duration) bool { return at-h.busyAt < busyWindow }

// learn records the size at which a worker stopped growing or exited. The first estimate for a
// program is taken only while workers are paced, because a single `python` early in a script
// says nothing about the eight that it starts later.
func (now *History) learn(h processHistory, margins Margins) {
	estimate, known := now.programs[h.program]
	if h.peak < margins.MinWorker || !known && !now.paced {
		return
	}
	if !known {
		estimate.typical = h.peak
	}
	programs := map[program]sizeEstimate{}
	if len(now.programs) < maxPrograms {
		maps.Copy(programs, now.programs)
	}
	// The size of one unusually large worker is slowly forgotten.
	programs[h.program] = sizeEstimate{largest: max(h.peak, estimate.largest-estimate.largest/16), typical: (3*estimate.typical + h.peak) / 4}
	now.programs = programs
}

// noteKill records that a command is being killed, and drops the estimates for its programs,
// which have proved wrong.
func (now *History) noteKill(s Sample, id int) {
	now.baselineUsed, now.noKillUntil = s.Memory.Used, s.At+500*time.Millisecond
	now.programs = maps.Clone(now.programs)
	for _, c := range s.Commands {
		if c.ID == id {
			maps.DeleteFunc(now.programs, func(p program, _ sizeEstimate) bool { return p.line == c.Line })
		}
	}
}

// decay returns the fraction that remains after exponential decay with the given time
// constant.
func decay(elapsed, constant time.Duration) float64 {
	return math.Exp(-float64(elapsed) / float64(constant))
}
