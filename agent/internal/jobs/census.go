package jobs

import (
	"errors"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/procs"
)

// tree is what is known of a job's processes. It is guarded by Runner.mu, but
// for leader, which never changes.
type tree struct {
	leader  int             // the first process; also the number of its group and session
	led     bool            // the first process has not been reaped
	grouped atomic.Bool     // its group has never been seen empty, so the number is still the job's
	members []procs.Process // alive at the last census

	// unconfirmed means that the job has no known process, but the agent has a
	// child that may yet prove to be the job's.
	unconfirmed atomic.Bool
}

// census is the latest look at who belongs to which job.
type census struct {
	forking atomic.Bool // a child may exist that is not yet registered

	taken     time.Time
	members   map[*Job][]procs.Process
	largest   int  // processes in one job
	lastPID   int  // the newest pid then
	owed      bool // it left a child undecided
	inherited []procs.ID
	inExec    map[procs.ID]time.Time // when each orphan first failed to be traced
}

// takeCensus returns each job's live processes as of no longer than maxAge
// ago. On the way it reaps zombies, traces orphans and enforces the process cap.
func (r *Runner) takeCensus(maxAge time.Duration) map[*Job][]procs.Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &r.census
	if time.Since(c.taken) < maxAge {
		return c.members
	}
	c.lastPID, c.largest, c.owed = procs.System.LastPID(), 0, false
	c.members = make(map[*Job][]procs.Process, len(r.live))
	view := procs.System.Tree()
	children := r.ownChildren(view)
	orphans := r.sortOrphans(children)
	var emptied []*Job
	for _, j := range r.live {
		if !isClosed(j.empty) && r.count(j, view, orphans[j]) {
			emptied = append(emptied, j)
		}
	}
	// A process that exited during this census has left its children to the agent.
	c.owed = c.owed || len(emptied) > 0 && r.hasNewChild(children)
	for _, j := range emptied {
		if j.tree.unconfirmed.Store(c.owed); !c.owed {
			close(j.empty)
		}
	}
	if c.owed {
		r.rouse()
	}
	c.taken = time.Now()
	return c.members
}

// count finds the job's processes, and reports whether it has none left.
func (r *Runner) count(j *Job, view procs.Tree, heads []procs.Process) (empty bool) {
	j.tree.unconfirmed.Store(false)
	if j.tree.led {
		if leader, err := procs.System.Read(j.tree.leader); err == nil {
			heads = append(heads, leader)
		}
	}
	family := view.Family(heads...)
	// A look at /proc is not atomic: it loses a process whose parent dies meanwhile.
	found := make(map[procs.ID]bool, len(family))
	for _, p := range family {
		found[p.ID] = true
	}
	var lost []procs.Process
	for _, known := range j.tree.members {
		if !found[known.ID] {
			if p, err := procs.System.Reread(known.ID); err == nil {
				lost = append(lost, p)
			}
		}
	}
	if len(lost) > 0 {
		family = view.Family(append(heads, lost...)...)
	}

	r.census.largest = max(r.census.largest, len(family))
	if len(family) > r.MaxProcesses() { // zombies count, since they hold pids too
		j.kill(ProcessLimit)
	}
	family = slices.DeleteFunc(family, procs.Process.Ended)
	if !j.held {
		for _, p := range family {
			rankFirst(p.PID)
		}
	}
	j.tree.members = family
	if len(family) > 0 {
		r.census.members[j] = family
	}
	if j.tree.led {
		return false
	}
	// Without a subreaper, zombies that nobody collects could keep the group for ever.
	if j.tree.grouped.Load() && (unix.Kill(-j.tree.leader, 0) != nil || !r.opts.Subreaper && len(family) == 0) {
		j.tree.grouped.Store(false)
	}
	return len(family) == 0 && !j.tree.grouped.Load()
}

// reapLeader collects a first process that has exited. Most commands leave
// nothing behind, and two cheap signs prove that without a census.
func (r *Runner) reapLeader(j *Job) exit {
	r.mu.Lock()
	defer r.mu.Unlock()
	var first exit
	var usage syscall.Rusage
	pid, _ := syscall.Wait4(j.tree.leader, &first.status, syscall.WNOHANG, &usage)
	first.known, first.peak = pid == j.tree.leader, peakOf(&usage)
	j.tree.led, r.census.taken = false, time.Time{}
	if some, _ := children(); r.opts.Subreaper && !some || procs.System.LastPID() == j.tree.leader {
		j.tree.grouped.Store(false)
		close(j.empty)
	}
	return first
}

// children reports whether the agent has any child, and any that has exited.
func children() (some, zombie bool) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return !errors.Is(err, unix.ECHILD), info.Signo != 0
}
