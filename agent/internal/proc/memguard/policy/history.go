package policy

import (
	"maps"
	"math"
	"time"

	"bulkhead/agent/internal/proc/procfs"
)

// History is what earlier samples showed. It is a value: Decide makes a new one.
type History struct {
	at       time.Duration
	tracks   map[procfs.ID]track
	trends   map[int]trend // by command
	programs map[program]appetite

	paced     bool          // whether workers were being rationed
	heldSince time.Duration // when even the first worker ran out of room, or 0 if any has been freed since

	used       int64
	rate, pull float64       // bytes a second: smoothed, and its recent peak
	mark       int64         // the usage from which a rise is counted
	calmUntil  time.Duration // an ended command needs a moment to give its memory back
}

// track follows one process. Its clocks run only while the process could have
// grown, so neither a pause nor a wait for a processor looks like a plateau.
type track struct {
	program    program
	command    int
	size, peak int64
	level      int64   // its size when it last grew
	gain, span float64 // bytes gained lately, and in how many seconds
	cpu        time.Duration
	busyAt     time.Duration
	climb      time.Duration // from first sight until it last grew
	quiet      time.Duration // since it last grew
	lull       time.Duration // the longest quiet spell that ended in growth
	steady     bool
	running    bool
}

// trend follows one command's total.
type trend struct {
	size   int64
	growth float64 // bytes gained lately
}

type program struct{ line, name string }

// appetite is how large a program's workers have turned out to be.
type appetite struct{ largest, typical int64 }

const (
	// A worker is steady once it has been quiet for its patience, within these
	// bounds. The lower one is what pacing costs workers that fit after all.
	minPatience = 150 * time.Millisecond
	maxPatience = 3 * time.Second
	// busyFor spans several of the 10 ms ticks in which processor time is counted.
	busyFor = 100 * time.Millisecond
	// maxPrograms bounds what a long-lived agent remembers.
	maxPrograms = 512
)

// advance folds a sample into the history, and lists its processes.
func advance(past History, s Sample, margins Margins) (History, []*worker) {
	now := past
	now.at, now.used = s.At, s.Memory.Used
	now.tracks = make(map[procfs.ID]track, len(past.tracks))
	now.trends = make(map[int]trend, len(s.Commands))
	elapsed := s.At - past.at
	if len(past.trends) == 0 { // nothing was running, so there is no motion to measure
		now.rate, now.pull, now.mark = 0, 0, s.Memory.Used
	} else if elapsed > 0 {
		speed := float64(s.Memory.Used-past.used) / elapsed.Seconds()
		now.rate = speed + (past.rate-speed)*fade(elapsed, 20*time.Millisecond)
		now.pull = max(now.rate, past.pull*fade(elapsed, 100*time.Millisecond))
	}

	var workers []*worker
	for i := range s.Commands {
		c := &s.Commands[i]
		var size int64
		for _, w := range workersOf(c) {
			before, seen := past.tracks[w.ID]
			if !seen {
				before = track{cpu: w.CPU, busyAt: s.At}
			}
			w.track = before.follow(w, s.At, elapsed, seen)
			if w.track.steady && !before.steady && w.leaf {
				now.learn(w.track, margins)
			}
			now.tracks[w.ID] = w.track
			size += w.Size
			workers = append(workers, w)
		}
		before, seen := past.trends[c.ID]
		if !seen {
			now.heldSince = 0
		}
		if !seen && c.Peer { // it may have been this large for hours
			before.size = size
		}
		now.trends[c.ID] = trend{size, max(0, before.growth*fade(elapsed, time.Second)+float64(size-before.size))}
	}
	// A process is gone from the samples before its pages are, so after an exit
	// only a further rise means that someone else must go too.
	for id, before := range past.trends {
		if before.size-now.trends[id].size >= margins.Floor {
			now.mark = s.Memory.Used
		}
	}
	now.noteExits(past, margins)
	return now, workers
}

// noteExits learns from the largest worker of each program that has finished.
func (now *History) noteExits(past History, margins Margins) {
	finished := map[program]track{}
	for id, t := range past.tracks {
		if _, alive := now.tracks[id]; alive || t.peak < margins.Worker {
			continue
		}
		now.heldSince = 0
		// One that went while paused, or with its whole command, was cut short.
		if now.trends[t.command].size > 0 && t.running && t.peak > finished[t.program].peak {
			finished[t.program] = t
		}
	}
	for _, t := range finished {
		now.learn(t, margins)
	}
}

func (t track) follow(w *worker, at, elapsed time.Duration, seen bool) track {
	worked := w.CPU - t.cpu
	t.program, t.command = program{w.command.Line, w.Name}, w.command.ID
	if worked > 0 || w.State == procfs.Running {
		t.busyAt = at
	}
	var had time.Duration // the time in which it could have grown
	switch {
	case !seen || !t.running:
	case w.State == procfs.Sleeping:
		had = min(elapsed, max(t.quiet, 50*time.Millisecond)) // one late sample is no plateau
	default:
		had = min(worked, max(elapsed, 10*time.Millisecond))
	}
	t.quiet += had
	if seen {
		kept := fade(had, 50*time.Millisecond)
		t.gain, t.span = t.gain*kept+float64(w.Size-t.size), t.span*kept+had.Seconds()
	}
	t.size, t.peak, t.cpu = w.Size, max(t.peak, w.Size), w.CPU
	t.running = !w.Paused && w.State != procfs.Stopped

	if w.Size >= t.level+max(mib, t.level/64) {
		if t.quiet < maxPatience { // a longer rest was a phase of its own
			t.lull, t.climb = max(t.lull, t.quiet), t.climb+t.quiet
		}
		t.level, t.quiet = w.Size, 0
	}
	// A collected heap that refills its own garbage is not growing, but one that
	// has given back half of its memory starts anew.
	t.level = min(t.level, 2*w.Size)

	// Compilers level off between phases, so one that is still computing must
	// stay level for longer before it is believed.
	patience := max(minPatience, 3*t.lull)
	if t.busy(at) {
		patience = max(patience, t.climb/2)
	}
	t.steady = t.quiet > 0 && t.steady || t.quiet >= min(patience, maxPatience)
	return t
}

// speed is how many bytes a second it takes when it has a processor. On a busy
// machine that is several times its average, and it comes in bursts.
func (t track) speed() float64 { return max(0, t.gain) / max(t.span, 0.02) }

func (t track) busy(at time.Duration) bool { return at-t.busyAt < busyFor }

// learn records the size at which a worker levelled off or ended. A program is
// first learned only among rivals: a script's earlier, lone `python` says
// nothing of the eight that it starts later.
func (now *History) learn(t track, margins Margins) {
	a, known := now.programs[t.program]
	if t.peak < margins.Worker || !known && !now.paced {
		return
	}
	if !known {
		a.typical = t.peak
	}
	programs := map[program]appetite{}
	if len(now.programs) < maxPrograms {
		maps.Copy(programs, now.programs)
	}
	// One giant among many small workers is slowly forgotten.
	programs[t.program] = appetite{largest: max(t.peak, a.largest-a.largest/16), typical: (3*a.typical + t.peak) / 4}
	now.programs = programs
}

// ended forgets what a command seemed to need, which has just proved wrong.
func (now *History) ended(s Sample, id int) {
	now.mark, now.calmUntil = s.Memory.Used, s.At+500*time.Millisecond
	now.programs = maps.Clone(now.programs)
	for _, c := range s.Commands {
		if c.ID == id {
			maps.DeleteFunc(now.programs, func(p program, _ appetite) bool { return p.line == c.Line })
		}
	}
}

// fade is what remains of a quantity that decays with the given time constant.
func fade(elapsed, constant time.Duration) float64 {
	return math.Exp(-float64(elapsed) / float64(constant))
}
