package memguard

import (
	"slices"
	"time"

	"bulkhead/agent/internal/proc/procfs"
)

// Command is a running tree of processes, as its owner describes it.
type Command struct {
	// Name identifies it in events.
	Name string
	// Line is what was run. It picks the advice.
	Line string
	Pace bool
	// Processes lists the live tree. It is called on the guard's goroutine.
	Processes func() []procfs.Process
	// End kills the whole tree at once. It must not block or call the guard.
	End func()
}

// Exit is how a command's first process ended.
type Exit struct {
	// Code is as a shell gives it: 128 plus the signal, if one ended it.
	Code int
	// Killed means that its owner ended it, as on a timeout.
	Killed bool
	// MaxRSS is from its rusage, in bytes.
	MaxRSS int64
}

// Ender names who ended a command for its use of memory.
type Ender string

// The enders, spelled as in a result's endedBy.
const (
	ByGuard  Ender = "memory_guard"
	ByKernel Ender = "oom_killer"
)

// Report is what the guard has to say about a command.
type Report struct {
	// Peak is the most memory that its processes held together.
	Peak int64
	// Paused is for how long at least one of its processes was paused.
	Paused time.Duration
	// EndedBy and Advice are empty when memory played no part.
	EndedBy Ender
	Advice  string
}

// Watch is one command under the guard.
type Watch struct {
	guard   *Guard
	id      int
	command Command
	kills   int64 // the kernel's count when it began

	// Guarded by guard.mu.
	released bool
	reprieve time.Duration // the guard's age until which nothing is paused
	pausing  int           // how many of its processes are paused
	since    time.Duration
	record   record
}

// Watch puts a command under the guard until Finish.
func (g *Guard) Watch(command Command) *Watch {
	w := &Watch{guard: g, command: command, record: record{line: command.Line}}
	w.kills, _ = g.options.Meter.KernelKills()
	g.mu.Lock()
	g.lastID++
	w.id = g.lastID
	g.watches = append(g.watches, w)
	g.mu.Unlock()

	g.start.Do(func() { g.loop.Go(g.run) })
	select {
	case g.wake <- struct{}{}:
	default:
	}
	return w
}

// Release resumes the command's processes and pauses none again. Call it before
// asking the command to end, since a paused process does not act on SIGTERM.
func (w *Watch) Release() {
	w.guard.mu.Lock()
	defer w.guard.mu.Unlock()
	w.released = true
	w.guard.resume(func(_ procfs.ID, p pause) bool { return p.watch == w })
}

// Reprieve is Release for a while. It suits a signal that the command may survive.
func (w *Watch) Reprieve(span time.Duration) {
	w.guard.mu.Lock()
	defer w.guard.mu.Unlock()
	w.reprieve = w.guard.age() + span
	w.guard.resume(func(_ procfs.ID, p pause) bool { return p.watch == w })
}

func (w *Watch) pausable() bool { return !w.released && w.guard.age() >= w.reprieve }

// Report describes the command so far.
func (w *Watch) Report() Report {
	w.guard.mu.Lock()
	r := w.record
	if w.pausing > 0 {
		r.paused += w.guard.age() - w.since
	}
	w.guard.mu.Unlock()
	return Report{Peak: r.peak, Paused: r.paused, EndedBy: r.endedBy, Advice: r.advice(w.guard.options.Names)}
}

// Finish ends the watch and gives the last word on the command.
func (w *Watch) Finish(exit Exit) Report {
	g := w.guard
	w.Release()
	kills, _ := g.options.Meter.KernelKills()

	g.mu.Lock()
	g.watches = slices.DeleteFunc(g.watches, func(other *Watch) bool { return other == w })
	r := &w.record
	if len(g.watches) == 0 {
		g.held.Store(0)
	}
	r.failed = exit.Code != 0 || exit.Killed
	r.includeRusage(exit.MaxRSS)
	if kills > w.kills && r.endedBy == "" && r.likelyVictim(exit) {
		// It may not have lived to be sampled, and files in memory can outgrow its own peak.
		if now := g.Memory(); r.memory.Limit == 0 || now.Shared > r.memory.Shared+r.peak {
			r.memory = now
		}
		if r.spared = exit.Killed || exit.Code == 0; !r.spared {
			r.endedBy = ByKernel
		}
		g.emit(KernelKilled, w.command.Name, r.biggest, r.memory)
	}
	g.mu.Unlock()
	return w.Report()
}
