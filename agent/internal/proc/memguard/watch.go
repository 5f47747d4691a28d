package memguard

import (
	"slices"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
)

// Command is a running tree of processes, as its owner describes it.
type Command struct {
	// Name identifies it in events.
	Name string
	// Line is the command line. The programs in it decide which advice is given.
	Line string
	// Pace lets the guard pause its workers.
	Pace bool
	// Sizing is how it was started.
	Sizing Sizing
	// Processes lists the live tree. It is called on the guard's goroutine.
	Processes func() []procfs.Process
	// End kills the whole tree at once. It must not block or call the guard.
	End func()
}

// Exit is how a command's first process ended.
type Exit struct {
	// Code is the exit code, or 128 plus the signal that ended it, as in a shell.
	Code int
	// Killed means that its owner ended it, as on a timeout.
	Killed bool
	// MaxRSS is ru_maxrss from its rusage, in bytes.
	MaxRSS int64
}

// Killer says who killed a command for its use of memory.
type Killer string

// These values appear as endedBy in a command's result.
const (
	ByGuard  Killer = "memory_guard"
	ByKernel Killer = "oom_killer"
)

// Report describes a command's use of memory, and what the guard did about it.
type Report struct {
	// Peak is the most memory that its processes held together.
	Peak int64
	// Paused is for how long at least one of its processes was paused.
	Paused time.Duration
	// EndedBy and Advice are empty when memory played no part.
	EndedBy Killer
	Advice  string
}

// Watch is one command under the guard.
type Watch struct {
	guard   *Guard
	id      int
	command Command
	began   time.Duration

	// Guarded by guard.mu.
	pacingStopped   bool
	pacingResumesAt time.Duration // the guard's uptime before which nothing is paused
	pausedCount     int           // how many of its processes are paused
	pausedSince     time.Duration
	demoted         map[procfs.ID]bool // the processes whose priority was lowered after they started
	exempt          bool               // whether the kernel has been told not to prefer it
	record          usageRecord
}

// Watch puts a command under the guard until Finish.
func (g *Guard) Watch(command Command) *Watch {
	w := &Watch{
		guard: g, command: command, began: g.uptime(), demoted: map[procfs.ID]bool{},
		record: usageRecord{line: command.Line, sizes: command.Sizing.describe()},
	}
	w.record.kills, _ = g.options.Meter.KernelKills()
	g.mu.Lock()
	g.lastID++
	w.id = g.lastID
	g.watches = append(g.watches, w)
	g.mu.Unlock()

	g.startLoop.Do(func() { g.loop.Go(g.run) })
	select {
	case g.wake <- struct{}{}:
	default:
	}
	return w
}

// StopPacing resumes the command's processes and pauses none again. Call it before
// asking the command to end, since a paused process does not act on SIGTERM.
func (w *Watch) StopPacing() {
	w.guard.mu.Lock()
	defer w.guard.mu.Unlock()
	w.pacingStopped = true
	w.guard.resume(func(_ procfs.ID, p pausedProcess) bool { return p.watch == w })
}

// SuspendPacing resumes the command's processes and pauses none for the given time. Call it
// before passing on a signal that the command may survive.
func (w *Watch) SuspendPacing(duration time.Duration) {
	w.guard.mu.Lock()
	defer w.guard.mu.Unlock()
	w.pacingResumesAt = w.guard.uptime() + duration
	w.guard.resume(func(_ procfs.ID, p pausedProcess) bool { return p.watch == w })
}

func (w *Watch) pausable() bool { return !w.pacingStopped && w.guard.uptime() >= w.pacingResumesAt }

// Report describes the command so far.
func (w *Watch) Report() Report {
	w.guard.mu.Lock()
	r := w.record
	if w.pausedCount > 0 {
		r.paused += w.guard.uptime() - w.pausedSince
	}
	w.guard.mu.Unlock()
	return Report{Peak: r.peak, Paused: r.paused, EndedBy: r.endedBy, Advice: r.advice(w.guard.options.Names)}
}

// Finish stops watching the command and returns its final report.
func (w *Watch) Finish(exit Exit) Report {
	g := w.guard
	w.StopPacing()
	kills, _ := g.options.Meter.KernelKills()

	g.mu.Lock()
	g.watches = slices.DeleteFunc(g.watches, func(other *Watch) bool { return other == w })
	r := &w.record
	if len(g.watches) == 0 {
		g.commandBytes.Store(0)
	}
	r.failed = exit.Code != 0 || exit.Killed
	r.includeRusage(exit.MaxRSS)
	// Under a tight limit every command gets fewer processors, which makes no difference to one such as ls.
	if g.uptime()-w.began < time.Second && !r.failed && w.command.Sizing.known.Need == (policy.Need{}) {
		r.sizes = ""
	}
	if r.noteKills(kills, g.uptime()); r.endedBy == "" && r.likelyVictim(exit, g.uptime()) {
		// Use the present reading if the command died before it was sampled, or if tmpfs has
		// since grown by more than the command's peak.
		if now := g.Memory(); r.memory.Limit == 0 || now.Shared > r.memory.Shared+r.peak {
			r.memory = now
		}
		if r.survivedKill = exit.Killed || exit.Code == 0; !r.survivedKill {
			r.endedBy = ByKernel
		}
		g.emit(KernelKilled, w.command.Name, r.largestEver, r.memory)
	}
	g.mu.Unlock()
	w.remember()
	return w.Report()
}

// remember saves what the command has shown, if it was paused or stopped, now or before. No sample
// changes its record any more.
func (w *Watch) remember() {
	needs, r := w.guard.options.Needs, &w.record
	if needs == "" || !w.command.Sizing.allowed {
		return
	}
	known, smaller := w.command.Sizing.learn(*r)
	if r.endedBy == "" && len(r.estimates) == 0 && known.Need == w.command.Sizing.known.Need {
		return
	}
	smaller = needs.save(r.line, known) == nil && smaller
	w.guard.mu.Lock()
	defer w.guard.mu.Unlock()
	r.startsSmaller = smaller
}
