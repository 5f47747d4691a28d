package jobs

import (
	"errors"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/procfs"
)

// processTree is what is known of a job's processes. Runner.mu guards the
// fields that are not atomic, except leader, which never changes.
type processTree struct {
	// leader is the pid of the first process, and also of its group and session.
	leader         int
	leaderUnreaped bool
	// ownsGroup means that the leader's process group has never been seen
	// empty, so its number cannot have been reused.
	ownsGroup atomic.Bool
	// members were alive at the last snapshot.
	members []procfs.Process
	// unconfirmed means that the job has no known process, but the agent has a
	// child that may yet prove to be the job's.
	unconfirmed atomic.Bool
}

// processSnapshot is the latest reading of which processes belong to which job.
type processSnapshot struct {
	taken   time.Time
	members map[*Job][]procfs.Process
	// largest is the most processes that one job had.
	largest int
	// lastPID is the newest pid that the kernel had given out.
	lastPID int
	// incomplete means that a child of the agent was not assigned to a job yet.
	incomplete bool

	// inherited are the children that the agent started with, as after
	// `server & exec bulkhead serve`. They belong to no job.
	inherited []procfs.Process
	// firstSeen is when each orphan first failed to be traced to a job.
	firstSeen map[procfs.ID]time.Time
}

// processes returns each job's live processes. If the snapshot is older than
// maxAge it takes a new one, which also reaps zombies, assigns orphans to jobs,
// enforces the process cap and notices the jobs that have no process left.
func (r *Runner) processes(maxAge time.Duration) map[*Job][]procfs.Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.snapshot
	if time.Since(s.taken) < maxAge {
		return s.members
	}
	s.lastPID, s.largest, s.incomplete = procfs.System.LastPID(), 0, false
	s.members = make(map[*Job][]procfs.Process, len(r.live))
	tree := procfs.System.Tree()
	children := r.ownChildren(tree)
	orphans := r.assignOrphans(children)
	var emptied []*Job
	for _, j := range r.live {
		if !isClosed(j.empty) && r.updateMembers(j, tree, orphans[j]) {
			emptied = append(emptied, j)
		}
	}
	// A process that exited during this snapshot has left its children to the agent.
	s.incomplete = s.incomplete || len(emptied) > 0 && r.hasNewChild(children)
	for _, j := range emptied {
		if j.tree.unconfirmed.Store(s.incomplete); !s.incomplete {
			close(j.empty)
		}
	}
	if s.incomplete {
		r.wakeMonitor()
	}
	s.taken = time.Now()
	return s.members
}

// updateMembers finds the job's processes, and reports whether it has none left.
func (r *Runner) updateMembers(j *Job, tree procfs.Tree, orphans []procfs.Process) (empty bool) {
	family := j.findFamily(tree, orphans)
	if !j.inherited() {
		r.snapshot.largest = max(r.snapshot.largest, len(family))
		if len(family) > r.MaxProcesses() { // Zombies count, since they hold pids too.
			j.kill(ProcessLimit)
		}
	}
	family = slices.DeleteFunc(family, procfs.Process.Ended)
	if !j.inheritsOOMScore {
		for _, p := range family {
			raiseOOMScore(p.PID)
		}
	}
	j.tree.members, r.snapshot.members[j] = family, family
	if !j.tree.leaderUnreaped && j.tree.ownsGroup.Load() {
		// Without a subreaper, zombies that nobody reaps could keep the group for ever.
		j.tree.ownsGroup.Store(unix.Kill(-j.tree.leader, 0) == nil && (r.opts.Subreaper || len(family) > 0))
	}
	if empty = len(family) == 0 && !j.tree.leaderUnreaped && !j.tree.ownsGroup.Load(); !empty {
		j.tree.unconfirmed.Store(false)
	}
	return empty
}

// findFamily lists the job's first process, its orphans and their descendants.
func (j *Job) findFamily(tree procfs.Tree, heads []procfs.Process) []procfs.Process {
	if j.tree.leaderUnreaped {
		if leader, err := procfs.System.Read(j.tree.leader); err == nil {
			heads = append(heads, leader)
		}
	}
	family := tree.Subtrees(heads...)
	// Reading /proc is not atomic, and misses a process whose parent dies meanwhile.
	found := make(map[procfs.ID]bool, len(family))
	for _, p := range family {
		found[p.ID] = true
	}
	var missed []procfs.Process
	for _, known := range j.tree.members {
		if !found[known.ID] {
			if p, err := procfs.System.Reread(known.ID); err == nil {
				missed = append(missed, p)
			}
		}
	}
	if len(missed) > 0 {
		return tree.Subtrees(append(heads, missed...)...)
	}
	return family
}

// reapLeader reaps a first process that has exited. Most commands leave nothing
// behind, which needs no snapshot to prove: either the agent has no child left,
// or nothing has forked since the command started.
func (r *Runner) reapLeader(j *Job) leaderExit {
	r.mu.Lock()
	defer r.mu.Unlock()
	var exit leaderExit
	var usage syscall.Rusage
	pid, _ := syscall.Wait4(j.tree.leader, &exit.status, syscall.WNOHANG, &usage)
	exit.known, exit.peak = pid == j.tree.leader, peakOf(&usage)
	j.tree.leaderUnreaped, r.snapshot.taken = false, time.Time{}
	if hasChild, _ := childStates(); r.opts.Subreaper && !hasChild || procfs.System.LastPID() == j.tree.leader {
		j.tree.ownsGroup.Store(false)
		close(j.empty)
	}
	return exit
}

// childStates reports whether the agent has any child, and any that has exited.
func childStates() (hasChild, hasZombie bool) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return !errors.Is(err, unix.ECHILD), info.Signo != 0
}
