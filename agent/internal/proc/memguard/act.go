package memguard

import (
	"errors"
	"slices"
	"syscall"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
)

// signaller is procs.Signal, or a test's recorder.
type signaller func(procfs.ID, syscall.Signal) error

// pause is a process that the guard has stopped.
type pause struct {
	watch   *Watch
	process Holder
	tether  *tether
}

// markPaused completes a sample with what only the guard knows.
func (g *Guard) markPaused(sample policy.Sample) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range sample.Commands {
		c := &sample.Commands[i]
		if w := g.watching(c.ID); w != nil {
			c.Pace = g.options.Pace && w.command.Pace && w.pausable()
		}
		for j := range c.Processes {
			_, c.Processes[j].Paused = g.paused[c.Processes[j].ID]
		}
	}
}

func (g *Guard) watching(id int) *Watch {
	if i := slices.IndexFunc(g.watches, func(w *Watch) bool { return w.id == id }); i >= 0 {
		return g.watches[i]
	}
	return nil
}

// act brings a decision about. A command may have finished or been released
// since it was sampled, so each is looked up again under the lock.
func (g *Guard) act(decision policy.Decision, sample policy.Sample, filling map[int]tmpfsFile) {
	var ending *Watch
	var tidying []procfs.ID
	g.mu.Lock()
	for _, c := range sample.Commands {
		w := g.watching(c.ID)
		if w == nil {
			continue
		}
		if c.ID == decision.End {
			ending, tidying = w, g.kill(w, c, sample.Memory, filling[c.ID].path)
		}
		for _, p := range c.Processes {
			if w.pausable() && slices.Contains(decision.Pause, p.ID) {
				g.pause(w, p, sample.Memory)
			}
		}
	}
	g.resume(func(id procfs.ID, p pause) bool { return p.watch == ending || !slices.Contains(decision.Pause, id) })
	g.keepRecords(sample)
	g.mu.Unlock()
	if ending != nil {
		g.awaitTidying(tidying)
		ending.command.End()
	}
}

func (g *Guard) keepRecords(sample policy.Sample) {
	var first, second int64 // the two largest commands
	for _, c := range sample.Commands {
		size := total(c)
		first, second = max(first, size), max(second, min(first, size))
	}
	for _, c := range sample.Commands {
		if w := g.watching(c.ID); w != nil && w.record.endedBy == "" {
			w.record.note(c, sample.Memory, false)
			rival := first
			if total(c) == first {
				rival = second
			}
			w.record.rival = max(w.record.rival, rival)
		}
	}
}

// pause ties the tether first, so that there is no moment at which the
// guard's death would leave the process stopped.
func (g *Guard) pause(w *Watch, p policy.Process, memory resources.Memory) {
	if _, already := g.paused[p.ID]; already {
		if p.State != procfs.Stopped { // a shell's `fg` continues the whole group
			_ = g.signal(p.ID, syscall.SIGSTOP) // if it has gone, the next sample says so
		}
		return
	}
	tether, err := g.tie(p.PID)
	if err != nil {
		// Unless the process has gone, this command cannot be paced safely.
		w.released = !errors.Is(err, syscall.ESRCH)
		return
	}
	if g.signal(p.ID, syscall.SIGSTOP) != nil {
		tether.untie()
		return
	}
	g.paused[p.ID] = pause{w, holderOf(p), tether}
	if w.pausing++; w.pausing == 1 {
		w.since = g.age()
	}
	g.emit(Paused, w.command.Name, holderOf(p), memory)
}

// resume continues the paused processes that which selects.
func (g *Guard) resume(which func(procfs.ID, pause) bool) {
	for id, p := range g.paused {
		if !which(id, p) {
			continue
		}
		if g.signal(id, syscall.SIGCONT) == nil && p.watch.record.endedBy == "" {
			g.emit(Resumed, p.watch.command.Name, p.process, g.Memory())
		}
		p.tether.untie()
		delete(g.paused, id)
		if p.watch.pausing--; p.watch.pausing == 0 {
			p.watch.record.paused += g.age() - p.watch.since
		}
	}
}
