package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// softHeapLimit makes the garbage collector work harder before the agent takes much of the
// memory that it guards. The heap may still grow beyond it.
const softHeapLimit = 40 << 20

// keepHeapSmall sets the soft limit, and after each collection raises it to stay above the
// live heap. The index of a huge tree would outgrow a fixed limit, and the collector would
// then run without pause and slow every call.
//
// It also returns free memory to the system after a burst of work. The runtime would take
// minutes to do so, because an idle program does not collect.
func keepHeapSmall() {
	const (
		outsideHeap = 5 << 20         // The runtime's own tables count toward the limit too.
		burstBytes  = 1 << 20         // Allocating this much between two collections counts as a burst.
		quietPeriod = 2 * time.Second // A burst is over after this long without another.
	)
	release := time.AfterFunc(quietPeriod, func() {
		runtime.GC() // A pool keeps its buffers through one collection.
		debug.FreeOSMemory()
	})

	// Starting up allocates nearly the 4 MiB at which Go would first collect, and
	// that collection would make the start a seventh slower.
	usual := debug.SetGCPercent(200)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)

	var afterCollection func(allocatedBefore uint64)
	afterCollection = func(allocatedBefore uint64) {
		live, allocated := metric("/gc/heap/live:bytes"), metric("/gc/heap/allocs:bytes")
		overhead := outsideHeap + metric("/memory/classes/heap/stacks:bytes")
		// The gaps between live objects count toward the limit, and no collection closes them.
		room := max(live/3, metric("/memory/classes/heap/unused:bytes")+live/5)
		debug.SetMemoryLimit(max(softHeapLimit, int64(live+room+overhead)))
		if allocated-allocatedBefore > burstBytes {
			release.Reset(quietPeriod)
		}
		runtime.AddCleanup(new([64]byte), afterCollection, allocated)
	}
	afterCollection(0)
}

func metric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
