package memguard

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/resources"
)

// usageRecord is what the guard has seen of one command. Its Report is made from this.
type usageRecord struct {
	line    string
	peak    int64
	paused  time.Duration // for how long any of its processes was paused
	endedBy Killer
	failed  bool // whether it exited with an error or was killed by its owner
	// survivedKill means that the kernel killed one of its processes and the command kept
	// running.
	survivedKill bool

	sizes     string // what it was started with, if anything
	estimates []policy.Estimate
	// startsSmaller means that its next run will get sizes that should fit.
	startsSmaller bool
	// hasHeapOption means that inspectedPID, its largest process, was started with a heap size.
	hasHeapOption bool
	inspectedPID  int
	// killedIdle means that it was killed only to make room. outsiders are then the largest
	// processes that are no command's, if any can be seen.
	killedIdle bool
	outsiders  []ProcessMemory

	kills      int64         // the kernel's count of OOM kills, when it was last read
	killSeenAt time.Duration // when that count last rose, or 0
	// lastLargest is its largest process in the last sample, and lostLargest means that one went just as the kernel killed.
	lastLargest policy.Process
	lostLargest bool

	// These fields describe the moment of its peak, or the moment when the guard killed it.
	memory    resources.Memory
	size      int64
	largest   []ProcessMemory
	workers   int      // how many processes were comparable in size to the largest
	names     []string // the names of all its processes
	tmpfsPath string   // the tmpfs file that it was writing

	largestEver ProcessMemory // the largest that any one process has been
	maxWorkers  int           // the most workers on the way to its peak
	isLargest   bool          // whether no other command was larger in the last sample
}

// includeRusage raises the peak to maxRSS, in case the true peak fell between two samples. A
// child inherits its parent's high-water mark, so a maxRSS below this process's own says
// little. It is then used only if the command was never sampled.
func (r *usageRecord) includeRusage(maxRSS int64) {
	var own unix.Rusage
	if r.peak == 0 || unix.Getrusage(unix.RUSAGE_SELF, &own) == nil && maxRSS > own.Maxrss<<10 {
		r.peak = max(r.peak, maxRSS)
	}
}

// The kernel only counts its kills. Its victim is a large process, and is gone within killDelay.
const (
	killDelay   = 2 * time.Second
	smallestHit = 32 << 20
)

func (r *usageRecord) noteKills(kills int64, now time.Duration) {
	if kills > r.kills {
		r.kills, r.killSeenAt = kills, now
	}
}

func (r *usageRecord) killedJustNow(now time.Duration) bool {
	return r.killSeenAt > 0 && now-r.killSeenAt < killDelay
}

// followLargest notices if the command's largest process has gone just as the kernel killed one.
func (r *usageRecord) followLargest(c policy.Command, now time.Duration) {
	gone := !slices.ContainsFunc(c.Processes, func(p policy.Process) bool { return p.ID == r.lastLargest.ID })
	r.lostLargest = r.lostLargest || gone && r.mayHaveBeenHit(now)
	r.lastLargest = policy.Process{}
	for _, p := range c.Processes {
		if p.Size > r.lastLargest.Size {
			r.lastLargest = p
		}
	}
}

func (r *usageRecord) mayHaveBeenHit(now time.Duration) bool {
	return r.killedJustNow(now) && r.isLargest && r.lastLargest.Size >= smallestHit
}

// likelyVictim reports whether a process of the command has ended with a kill by the kernel.
func (r *usageRecord) likelyVictim(exit Exit, now time.Duration) bool {
	const sigkill = 128 + int(unix.SIGKILL)
	return r.lostLargest || !exit.Killed && (exit.Code == sigkill && r.killedJustNow(now) || exit.Code != 0 && r.mayHaveBeenHit(now))
}

// addSample updates the record from a sample. killing means that the guard is about to kill the
// command.
func (r *usageRecord) addSample(c policy.Command, memory resources.Memory, killing bool) {
	var size int64
	processes := make([]ProcessMemory, len(c.Processes))
	for i, p := range c.Processes {
		size += p.Size
		processes[i] = memoryOf(p)
		if p.Size > r.largestEver.Size {
			r.largestEver = processes[i]
		}
	}
	// Shared pages are counted once for each process, so the sum may be too high.
	if memory.LimitedBy != resources.Budget {
		size = min(size, memory.Limit)
	}
	if size <= r.peak && !killing {
		return
	}
	r.peak, r.memory, r.size = max(r.peak, size), memory, size
	r.largest, r.workers, r.names = largest(processes, 3), 0, nil
	for _, p := range processes {
		r.names = append(r.names, p.Name)
		if p.Size >= r.largest[0].Size/4 || p.Name == r.largest[0].Name && p.Size >= policy.MarginsFor(memory).MinWorker {
			r.workers++
		}
	}
	r.maxWorkers = max(r.maxWorkers, r.workers)
}
