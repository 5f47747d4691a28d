package memguard

import (
	"errors"
	"slices"
	"syscall"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
)

// signalFunc sends a signal to a process. It is procfs.Signal, except in tests.
type signalFunc func(procfs.ID, syscall.Signal) error

// pausedProcess is a process that the guard has stopped.
type pausedProcess struct {
	watch   *Watch
	process ProcessMemory
	onExit  *resumeOnExit
}

// annotate adds to a sample which commands may be paused, what earlier runs have shown of them,
// and which processes the guard has paused.
func (g *Guard) annotate(sample policy.Sample) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range sample.Commands {
		c := &sample.Commands[i]
		if w := g.findWatch(c.ID); w != nil {
			c.Estimates = w.command.Sizing.known.Estimates
			c.Pace = g.options.Pace && w.command.Pace && w.pausable()
		}
		for j := range c.Processes {
			_, c.Processes[j].Paused = g.paused[c.Processes[j].ID]
		}
	}
}

func (g *Guard) findWatch(id int) *Watch {
	if i := slices.IndexFunc(g.watches, func(w *Watch) bool { return w.id == id }); i >= 0 {
		return g.watches[i]
	}
	return nil
}

// apply carries out a decision. A command may have finished or turned pacing off since it was
// sampled, so each one is looked up again under the lock.
func (g *Guard) apply(decision policy.Decision, sample policy.Sample, history *policy.History, tmpfsWrites map[int]tmpfsFile) {
	var victim *Watch
	var terminating []procfs.ID
	g.mu.Lock()
	for _, c := range sample.Commands {
		w := g.findWatch(c.ID)
		if w == nil {
			continue
		}
		if c.ID == decision.Kill {
			victim, terminating = w, g.kill(c)
			g.recordKill(w, c, sample, tmpfsWrites[c.ID].path, slices.Contains(decision.Idle, c.ID))
		}
		for _, p := range c.Processes {
			if w.pausable() && slices.Contains(decision.Pause, p.ID) {
				g.pause(w, p, sample.Memory)
			}
		}
		if decision.Demote {
			g.demoteRunning(w, c)
		}
		g.setExempt(w, c, slices.Contains(decision.Exempt, c.ID))
	}
	g.resume(func(id procfs.ID, p pausedProcess) bool {
		return p.watch == victim || !slices.Contains(decision.Pause, id)
	})
	g.updateRecords(sample, history)
	g.mu.Unlock()
	if victim != nil {
		g.awaitExit(terminating)
		victim.command.End()
	}
}

func (g *Guard) updateRecords(sample policy.Sample, history *policy.History) {
	kills, _ := g.options.Meter.KernelKills()
	var largest int64
	for _, c := range sample.Commands {
		largest = max(largest, totalSize(c))
	}
	for _, c := range sample.Commands {
		if w := g.findWatch(c.ID); w != nil && w.record.endedBy == "" {
			r := &w.record
			r.addSample(c, sample.Memory, false)
			g.noteHeapOption(r, sample.Memory)
			r.noteKills(kills, sample.At)
			r.followLargest(c, sample.At)
			r.isLargest = totalSize(c) == largest && !w.exempt
			if r.paused > 0 || w.pausedCount > 0 {
				r.estimates = history.Estimates(c.Line)
			}
		}
	}
}

// pause stops a process. It arms resumeOnExit first, so that there is no moment at which the
// guard's death would leave the process stopped.
func (g *Guard) pause(w *Watch, p policy.Process, memory resources.Memory) {
	if _, already := g.paused[p.ID]; already {
		if p.State != procfs.Stopped { // Something has continued it, as a shell's `fg` does.
			_ = g.signal(p.ID, syscall.SIGSTOP) // If it has ended, the next sample shows that.
		}
		return
	}
	onExit, err := g.armResume(p.PID)
	if err != nil {
		// Unless the process has gone, this command cannot be paced safely.
		w.pacingStopped = !errors.Is(err, syscall.ESRCH)
		return
	}
	if g.signal(p.ID, syscall.SIGSTOP) != nil {
		onExit.disarm()
		return
	}
	g.paused[p.ID] = pausedProcess{w, memoryOf(p), onExit}
	if w.pausedCount++; w.pausedCount == 1 {
		w.pausedSince = g.uptime()
	}
	g.emit(Paused, w.command.Name, memoryOf(p), memory)
}

// resume continues each paused process for which selected returns true.
func (g *Guard) resume(selected func(procfs.ID, pausedProcess) bool) {
	for id, p := range g.paused {
		if !selected(id, p) {
			continue
		}
		if g.signal(id, syscall.SIGCONT) == nil && p.watch.record.endedBy == "" {
			g.emit(Resumed, p.watch.command.Name, p.process, g.Memory())
		}
		p.onExit.disarm()
		delete(g.paused, id)
		if p.watch.pausedCount--; p.watch.pausedCount == 0 {
			p.watch.record.paused += g.uptime() - p.watch.pausedSince
		}
	}
}
