package policy

import "bulkhead/agent/internal/proc/resources"

const (
	// roomPerCPU is what a worker of a typical pool takes. With less room than this for each
	// processor, a pool of the default size is unlikely to fit.
	roomPerCPU = 192 * mib
	// minHeap is the smallest heap that is worth trying.
	minHeap = 32 * mib
	// riskHeadroom is the headroom under which busy workers could use it all before the guard
	// gets a processor, unless they have a lower priority.
	riskHeadroom = 768 * mib
)

// Runtime is a program whose heap can be limited by a variable.
type Runtime string

// The runtimes.
const (
	Node Runtime = "node"
	Java Runtime = "java"
)

// Need is what the guard has learned from stopping a command. The zero Need knows nothing.
type Need struct {
	// PerCPU is the room that its pool needs for each processor that it sees.
	PerCPU int64 `json:"perCPU,omitempty"`
	// Workers is the size that the pool had with CPUs processors. If PerCPU is 0, it has proved
	// not to depend on them.
	Workers int `json:"workers,omitempty"`
	CPUs    int `json:"cpus,omitempty"`
	// Runtime is set if a heap outgrew Room.
	Runtime Runtime `json:"runtime,omitempty"`
	Room    int64   `json:"room,omitempty"`
}

// Sizes are the limits that a command starts with. A zero means no limit.
type Sizes struct {
	CPUs    int
	Heap    int64
	Runtime Runtime
}

// Room is how much a command may hold, if it holds size now.
func Room(m resources.Memory, size int64) int64 {
	return max(0, m.Headroom()+size-MarginsFor(m).Reserve)
}

// HeapFor is the heap that fits in some room. A runtime also holds memory outside its heap.
func HeapFor(room int64) int64 { return room * 3 / 4 }

// AtRisk reports whether commands must give way to the guard.
func AtRisk(m resources.Memory) bool { return m.Headroom() < riskHeadroom }

// Slack is how much more can be used before a command that has never been stopped is sized or is at risk.
func Slack(m resources.Memory, cpus int) int64 {
	return min(m.Headroom()-riskHeadroom, Room(m, 0)-roomPerCPU*int64(cpus))
}

// SizesFor returns the limits for a command that has some room and processors. Until it has been
// stopped it keeps at least two processors, since it may well be one that sets its own parallelism.
func SizesFor(need Need, room int64, cpus int) (sizes Sizes) {
	fit := max(2, room/roomPerCPU)
	if need.PerCPU > 0 {
		fit = max(1, room/need.PerCPU)
	}
	if fit < int64(cpus) {
		sizes.CPUs = int(fit)
	}
	if heap := HeapFor(room); need.Runtime != "" && room < 2*need.Room && heap >= minHeap {
		sizes.Heap, sizes.Runtime = heap, need.Runtime
	}
	return sizes
}

// Stop describes a command at the moment when the guard stopped it.
type Stop struct {
	Room int64
	// CPUs is how many processors it saw, and Workers how many of its processes were about as large as Largest.
	CPUs, Workers int
	Largest       int64
	// Runtime is that of the largest process, unless its heap was limited already.
	Runtime Runtime
	// SetsWorkers means that the command line gives the number of workers.
	SetsWorkers bool
}

// After returns what is known after a stop, and whether that gives the next run smaller sizes.
func (n Need) After(stop Stop) (_ Need, smaller bool) {
	workers := min(stop.Room/max(1, withMargin(stop.Largest)), int64(stop.Workers/2)) // how many would fit
	switch {
	case n.Workers > 0 && stop.Workers >= n.Workers && (stop.CPUs < n.CPUs || n.PerCPU == 0):
		n.PerCPU = 0 // Fewer processors gave it no fewer workers, so they would only slow it down.
	case workers == 0 || stop.CPUs == 1 || stop.SetsWorkers:
	case stop.Workers <= 2*stop.CPUs+2: // No tool makes a much larger pool, unless it is told to.
		// A pool with fewer workers than processors may have had no more work to give out.
		cpus := max(1, min(workers, int64(stop.CPUs)*workers/int64(stop.Workers)))
		// The half keeps a little less room next time from costing a whole processor.
		n.PerCPU, n.Workers, n.CPUs, smaller = max(1, 2*stop.Room/(2*cpus+1)), stop.Workers, stop.CPUs, true
	}
	if stop.Runtime != "" && stop.Largest > stop.Room/2 {
		n.Runtime, n.Room = stop.Runtime, stop.Room
		smaller = smaller || SizesFor(n, stop.Room, stop.CPUs).Heap > 0
	}
	return n, smaller
}

// Outlived reports whether a run that succeeded on some processors took so little that the
// reason for the Need must have gone, as when a leak has been mended.
func (n Need) Outlived(peak int64, cpus int) bool {
	needed := n.Room
	if n.PerCPU > 0 {
		needed = n.PerCPU * int64(min(cpus, n.CPUs))
	}
	return needed == 0 || peak < needed/4
}
