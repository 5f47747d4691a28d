package jobs

import (
	"sync"

	"bulkhead/agent/internal/procs"
)

// sentry is the quick way to the process cap. A fork bomb leaves the agent so
// little of the processor that a census may take a minute, so the sentry shares
// no lock with it and counts only each command's own process group. The census
// catches the processes that have left that group.
type sentry struct {
	jobs sync.Map // of *Job

	// Only the keeper uses these.
	lastPID int
	largest int
}

func (s *sentry) check(limit int) {
	newest := procs.System.LastPID()
	if forks := newest - s.lastPID; forks >= 0 && s.largest+forks <= limit {
		return
	}
	sizes := procs.GroupSizes()
	s.lastPID, s.largest = newest, 0
	for key := range s.jobs.Range {
		if j := key.(*Job); j.tree.grouped.Load() {
			s.largest = max(s.largest, sizes[j.tree.leader])
			if sizes[j.tree.leader] > limit {
				j.kill(ProcessLimit)
			}
		}
	}
}
