package memguard

import (
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/resources"
)

// record is the evidence from which a report is written.
type record struct {
	line    string
	peak    int64
	paused  time.Duration
	endedBy Ender
	failed  bool
	// spared means that the kernel killed a process and the command went on.
	spared bool

	// At the peak, or when the guard ended it:
	memory  resources.Memory
	size    int64
	top     []Holder
	workers int      // processes of a size with the largest
	names   []string // of all its processes
	tmpfs   string   // the file in memory that it was writing

	biggest Holder // the largest that any one process has been
	widest  int    // the most workers on the way to its peak
	rival   int64  // the largest that any other command has been meanwhile
}

// includeRusage covers a peak that fell between two samples. A child starts
// with its parent's high-water mark, so a figure below ours is only an upper
// bound, and serves only for a command that was never sampled.
func (r *record) includeRusage(maxRSS int64) {
	var own unix.Rusage
	if r.peak == 0 || unix.Getrusage(unix.RUSAGE_SELF, &own) == nil && maxRSS > own.Maxrss<<10 {
		r.peak = max(r.peak, maxRSS)
	}
}

// likelyVictim judges whether a kernel kill during the command's life fell on
// it. The kernel counts kills without naming them, but it picks the largest of
// the commands.
func (r *record) likelyVictim(exit Exit) bool {
	const sigkill, noticeable = 128 + int(unix.SIGKILL), 32 << 20
	return exit.Code == sigkill && !exit.Killed || r.peak >= max(r.rival, noticeable)
}

// note keeps the evidence from a sample.
func (r *record) note(c policy.Command, memory resources.Memory, ending bool) {
	var size int64
	holders := make([]Holder, len(c.Processes))
	for i, p := range c.Processes {
		size += p.Size
		holders[i] = holderOf(p)
		if p.Size > r.biggest.Size {
			r.biggest = holders[i]
		}
	}
	if memory.LimitedBy != resources.Budget { // pages that processes share are in each one's size
		size = min(size, memory.Limit)
	}
	if size <= r.peak && !ending {
		return
	}
	r.peak, r.memory, r.size = max(r.peak, size), memory, size
	r.top, r.workers, r.names = largest(holders, 3), 0, nil
	for _, h := range holders {
		r.names = append(r.names, h.Name)
		if h.Size >= r.top[0].Size/4 || h.Name == r.top[0].Name && h.Size >= policy.MarginsFor(memory.Limit).Worker {
			r.workers++
		}
	}
	r.widest = max(r.widest, r.workers)
}
