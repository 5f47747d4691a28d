package jobs

import (
	"sync"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/procfs"
)

// demoteAt is the number of processes at which a command drops to the lowest
// priority, so that the fork limiter still gets a processor to count them.
const demoteAt = processCap / 4

// forkLimiter enforces the process cap quickly. A fork bomb leaves the agent so
// little processor time that a snapshot may take a minute. So the limiter shares
// no lock with snapshots, and counts only each command's own process group.
// Snapshots catch the processes that have left that group.
type forkLimiter struct {
	jobs sync.Map // Its keys are *Job.

	// Only the monitor uses these.
	checkedPID, countedPID int // the newest pid at the last check, and at the last count
	largest                int // the most processes in one group at the last count
}

// check counts the groups if enough has forked that one could be over the limit.
// It reports whether anything has forked since the last check.
func (l *forkLimiter) check(limit int) (forked bool) {
	newest := procfs.System.LastPID()
	forked, l.checkedPID = newest != l.checkedPID, newest
	if forks := newest - l.countedPID; forks < 0 || forks >= demoteAt/4 || l.largest+forks > limit {
		l.countedPID = newest
		l.count(limit)
	}
	return forked
}

func (l *forkLimiter) count(limit int) {
	sizes := procfs.GroupSizes()
	l.largest = 0
	for key := range l.jobs.Range {
		if j := key.(*Job); j.tree.ownsGroup.Load() {
			size := sizes[j.tree.leader]
			l.largest = max(l.largest, size)
			if size > limit {
				j.kill(ProcessLimit)
			} else if size > demoteAt {
				_ = unix.Setpriority(unix.PRIO_PGRP, j.tree.leader, 19) // The cap holds without it.
			}
		}
	}
}
