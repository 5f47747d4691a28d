package memguard

import (
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
)

// Check is the result of trying one protection.
type Check struct {
	Name  string
	Holds bool
	// Detail says what was found and, if it does not hold, what to do.
	Detail string
}

// Checks tries the guard's protections on this kernel.
func (g *Guard) Checks() []Check {
	return []Check{g.checkLimit(), g.checkPacing(), g.checkKills(), g.checkOOMGroup()}
}

// Summary describes the memory limit for the instructions that a model gets when it connects.
func (g *Guard) Summary() string {
	memory := g.Memory()
	return g.options.Names.Sprintf("Memory: %s has a limit of %s. Call %s before a heavy build or test run.",
		memory.LimitedBy, resources.Size(memory.Limit), InspectLimits)
}

// SafeJobs returns how many parallel jobs of the given size fit now. The result is at least 1,
// and at most the number of processors.
func SafeJobs(memory resources.Memory, cpus float64, each int64) int {
	fit := (memory.Headroom() - policy.MarginsFor(memory).Reserve) / each
	return max(1, min(int(fit), int(cpus+0.5)))
}

func (g *Guard) checkLimit() Check {
	memory := g.Memory()
	detail := describeHeadroom(memory, g.options.Names)
	if version := g.options.Meter.CgroupVersion(); version != 0 {
		detail += fmt.Sprintf(" (cgroup v%d)", version)
	}
	if memory.LimitedBy == resources.Host {
		detail += g.options.Names.Sprintf(". Nothing tighter applies, so commands may use nearly all of it: set a container limit or %s to keep some back", resources.Budget)
	}
	return Check{"memory guard", memory.Limit > 0, detail + "."}
}

func (g *Guard) checkPacing() Check {
	if !g.options.Pace {
		return Check{"pacing", false, g.options.Names.Sprintf("It is turned off, so workers that do not fit together are stopped. Remove %s to have them take turns.", PacingOffSetting)}
	}
	if err := g.tryPausing(); err != nil {
		return Check{"pacing", false, fmt.Sprintf("A trial failed: %v. Lower a build's parallelism yourself.", err)}
	}
	return Check{"pacing", true, "A process was paused, and the kernel resumed it as it would if the guard died."}
}

// tryPausing stops an idle shell, and checks that the kernel resumes it when its resumeOnExit
// pipe is closed.
func (g *Guard) tryPausing() error {
	shell := exec.Command("/bin/sh")
	input, err := shell.StdinPipe()
	if err != nil {
		return err
	}
	defer input.Close()
	if err := shell.Start(); err != nil {
		return err
	}
	defer shell.Wait()         //nolint:errcheck // it is killed
	defer shell.Process.Kill() //nolint:errcheck // it may have gone
	p, err := g.proc.Read(shell.Process.Pid)
	if err != nil {
		return err
	}
	onExit, err := g.armResume(p.PID)
	if err != nil {
		return err
	}
	if err = g.signal(p.ID, syscall.SIGSTOP); err == nil {
		err = g.awaitStopped(p.ID, true)
	}
	if onExit.close(); err != nil {
		return err
	}
	return g.awaitStopped(p.ID, false)
}

func (g *Guard) awaitStopped(id procfs.ID, want bool) error {
	for deadline := time.Now().Add(g.admitTimeout); ; time.Sleep(time.Millisecond) {
		p, err := g.proc.Reread(id)
		if err != nil || (p.State == procfs.Stopped) == want {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the process stayed in state %c", p.State)
		}
	}
}

func (g *Guard) checkKills() Check {
	kills, counted := g.options.Meter.KernelKills()
	if !counted {
		return Check{"kernel kill reports", false, "This kernel does not count its kills, so one shows as a plain signal. Linux 4.13 or later does."}
	}
	return Check{"kernel kill reports", true, fmt.Sprintf("A command that the kernel kills is reported as oom_killer. Kills so far: %d.", kills)}
}

func (g *Guard) checkOOMGroup() Check {
	if g.options.Meter.Memory().KillsWholeGroup {
		return Check{"kernel backstop", false, "memory.oom.group is 1, as on Kubernetes: one kernel kill ends the whole container, the agent included. " +
			"The guard keeps twice its usual margin here and acts first for its own commands, so run heavy work through it, or set the kubelet's singleProcessOOMKill."}
	}
	return Check{"kernel backstop", true, "Should the kernel act first, it kills one process and not the whole container."}
}
