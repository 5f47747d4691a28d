package policy

import (
	"slices"

	"bulkhead/agent/internal/proc/procfs"
)

// worker is a process of a command, with what the policy has worked out about it.
type worker struct {
	*Process
	command *Command
	history processHistory
	// leaf means that it has no children. Parents hand out work and collect it,
	// so pausing one could stall the very worker that is meant to finish.
	leaf     bool
	pausable bool
	pause    bool // whether the decision is to pause it
}

func workersOf(c *Command) []*worker {
	workers := make([]*worker, len(c.Processes))
	byPID := make(map[int]*worker, len(c.Processes))
	for i := range c.Processes {
		workers[i] = &worker{Process: &c.Processes[i], command: c, leaf: true, pausable: c.Pace && !c.Peer}
		byPID[workers[i].PID] = workers[i]
	}
	detached := detachedGroups(c.Processes, byPID)
	for _, w := range workers {
		w.pausable = w.pausable && !detached[w.Group]
		if parent := byPID[w.Parent]; parent != nil {
			parent.leaf = false
			w.pausable = w.pausable && !noticesStops(parent.Process, w.Process)
		}
		// The guard must not resume a process that someone else has stopped.
		w.pausable = w.pausable && (w.Paused || w.State != procfs.Stopped)
	}
	return workers
}

// detachedGroups finds the process groups that a shell runs in the background, as in `timeout
// 600 make &`. They must not be paused: when the shell exits, the kernel sends SIGHUP to such
// a group if a member is stopped. A group is taken to be in the background if its shell has
// another child that is not part of a pipeline.
func detachedGroups(processes []Process, byPID map[int]*worker) map[int]bool {
	detached := map[int]bool{}
	for _, leader := range processes {
		shell := byPID[leader.Parent]
		if leader.Group != leader.PID || shell == nil || shell.Session != leader.Session || !isShell(shell.Name) {
			continue
		}
		detached[leader.Group] = slices.ContainsFunc(processes, func(other Process) bool {
			piped := other.Stdin != 0 && other.Stdin != shell.Stdin || other.Stdout != 0 && other.Stdout != shell.Stdout
			return other.Parent == shell.PID && other.Group != leader.Group && !piped
		})
	}
	return detached
}

func isShell(name string) bool { return slices.Contains([]string{"sh", "bash", "dash"}, name) }

// noticesStops reports whether a parent would react to its child's being
// paused. A shell with job control takes it for the job's end, with status 147.
// Such a shell may run under any name, and is known by giving its children
// their own process groups. Ninja does that too, but only to signal them.
func noticesStops(parent, child *Process) bool {
	if slices.Contains([]string{"su", "sudo", "doas", "runuser", "script", "gdb", "strace"}, parent.Name) {
		return true
	}
	return child.Group != parent.Group && child.Session == parent.Session && parent.Name != "ninja"
}

// isDispatcher reports whether a process only starts workers and waits for them,
// so that it can be paused without holding any of them up.
func (w *worker) isDispatcher() bool {
	return !w.leaf && (isShell(w.Name) || slices.Contains([]string{"make", "gmake", "xargs"}, w.Name))
}

// growing reports whether a worker is large enough to matter and has not reached a steady
// size.
func (w *worker) growing(margins Margins) bool {
	return w.leaf && w.Size >= margins.MinWorker && (w.Paused || w.history.running && !w.history.steady)
}

// pipeline returns the processes that are upstream or downstream of w through pipes. Workers
// that merely write to the same pipe, as under `make | tee`, are not in each other's pipeline.
func (w *worker) pipeline() map[procfs.ID]bool {
	found := map[procfs.ID]bool{}
	var follow func(from *Process, joined func(from, to *Process) bool)
	follow = func(from *Process, joined func(from, to *Process) bool) {
		for i := range w.command.Processes {
			if to := &w.command.Processes[i]; !found[to.ID] && to.ID != w.ID && joined(from, to) {
				found[to.ID] = true
				follow(to, joined)
			}
		}
	}
	feeds := func(writer, reader *Process) bool { return writer.Stdout != 0 && writer.Stdout == reader.Stdin }
	follow(w.Process, feeds)
	follow(w.Process, func(reader, writer *Process) bool { return feeds(writer, reader) })
	return found
}
