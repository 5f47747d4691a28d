package jobs

import (
	"sync"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/procs"
)

// crowd is the number of processes at which a command drops to the lowest
// priority, so that the sentry still gets a processor to count it further.
const crowd = processCap / 4

// sentry is the quick way to the process cap. A fork bomb leaves the agent so
// little of the processor that a census may take a minute, so the sentry shares
// no lock with it and counts only each command's own process group. The census
// catches the processes that have left that group.
type sentry struct {
	jobs sync.Map // of *Job

	// Only the keeper uses these.
	checked, counted int // the newest pid at the last check, and at the last count
	largest          int
}

// check reports whether anything has forked since the last check.
func (s *sentry) check(limit int) (forked bool) {
	newest := procs.System.LastPID()
	forked, s.checked = newest != s.checked, newest
	if forks := newest - s.counted; forks < 0 || forks >= crowd/4 || s.largest+forks > limit {
		s.counted = newest
		s.count(limit)
	}
	return forked
}

func (s *sentry) count(limit int) {
	sizes := procs.GroupSizes()
	s.largest = 0
	for key := range s.jobs.Range {
		if j := key.(*Job); j.tree.grouped.Load() {
			size := sizes[j.tree.leader]
			s.largest = max(s.largest, size)
			if size > limit {
				j.kill(ProcessLimit)
			} else if size > crowd {
				_ = unix.Setpriority(unix.PRIO_PGRP, j.tree.leader, 19) // it only buys time
			}
		}
	}
}
