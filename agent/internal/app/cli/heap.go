package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// softHeapLimit makes the collector work harder before the agent takes much of
// the memory that it is there to guard. It is no cap.
const softHeapLimit = 40 << 20

// keepHeapSmall sets that limit, and moves it after each collection to stay
// above what is live. The index of a huge tree outgrows a fixed limit, and the
// collector would then run without pause and slow every call.
//
// It also gives back what a burst of work has left in the heap. The runtime
// would take minutes, since an idle program does not collect.
func keepHeapSmall() {
	const (
		outsideHeap = 5 << 20         // the runtime's own tables count too
		burst       = 1 << 20         // between two collections
		quiet       = 2 * time.Second // a burst is over when nothing is collected for so long
	)
	release := time.AfterFunc(quiet, func() {
		runtime.GC() // A pool keeps its buffers through one collection.
		debug.FreeOSMemory()
	})

	// Starting up allocates nearly the 4 MiB at which Go would first collect, and
	// that collection would make the start a seventh slower.
	usual := debug.SetGCPercent(200)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)

	var afterCollection func(allocatedBefore uint64)
	afterCollection = func(allocatedBefore uint64) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(samples)
		live, stacks, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()
		debug.SetMemoryLimit(max(softHeapLimit, int64(live*4/3+stacks+outsideHeap)))
		if allocated-allocatedBefore > burst {
			release.Reset(quiet)
		}
		runtime.AddCleanup(new([64]byte), afterCollection, allocated)
	}
	afterCollection(0)
}
