package memguard

import (
	"os"
	"syscall"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
)

// gitExitGrace is the longest wait for git to exit after SIGTERM. Git needs about a
// millisecond, once it has a processor.
const gitExitGrace = 250 * time.Millisecond

// kill sends SIGKILL to the command's processes as they were last sampled. It does not list
// them again, because a runaway can take 2 GB a second. Parents come first in the list, so no
// shell sees its child die and goes on to its next line.
//
// Git processes get SIGTERM instead, and their IDs are returned. SIGKILL would make git leave
// a lock file that fails every later change to the repository.
func (g *Guard) kill(c policy.Command) (terminating []procfs.ID) {
	for _, p := range c.Processes {
		if p.Name != "git" {
			_ = g.signal(p.ID, syscall.SIGKILL) // Command.End kills any process that this misses.
		} else if g.signal(p.ID, syscall.SIGTERM) == nil {
			terminating = append(terminating, p.ID)
		}
	}
	return terminating
}

// recordKill notes why a command was killed. idle means that it was not the cause.
func (g *Guard) recordKill(w *Watch, c policy.Command, sample policy.Sample, tmpfs string, idle bool) {
	r := &w.record
	if w.pacingStopped = true; r.endedBy != "" {
		return
	}
	r.addSample(c, sample.Memory, true)
	r.endedBy, r.tmpfsPath, r.killedIdle = ByGuard, tmpfs, idle
	event := Event{Time: time.Now(), Action: Ended, Command: w.command.Name, Process: r.largestEver, Memory: sample.Memory}
	if idle {
		r.outsiders = g.largestOutside(sample.Commands)
		event.Cause = describeProcesses(r.outsiders)
	}
	g.options.Observe(event)
}

// awaitExit waits up to gitExitGrace for the processes to exit. It gives up early if headroom
// keeps falling, because then git ignores the signal or a process was missed.
func (g *Guard) awaitExit(terminating []procfs.ID) {
	if len(terminating) == 0 {
		return
	}
	deadline, minHeadroom := g.uptime()+gitExitGrace, g.Memory().Headroom()/2
	for len(terminating) > 0 && g.uptime() < deadline && g.Memory().Headroom() >= minHeadroom {
		if p, err := g.proc.Reread(terminating[0]); err != nil || p.Ended() {
			terminating = terminating[1:]
		} else {
			g.sleep(time.Millisecond)
		}
	}
}

// setExempt takes away, or gives back, what makes a command the kernel's first choice to kill.
func (g *Guard) setExempt(w *Watch, c policy.Command, exempt bool) {
	if exempt == w.exempt {
		return
	}
	w.exempt = exempt
	score := "1000"
	if exempt {
		score = "0"
	}
	for _, p := range c.Processes {
		_ = os.WriteFile(g.procPath(p.PID, "oom_score_adj"), []byte(score), 0) // The container may have a higher minimum.
	}
}
