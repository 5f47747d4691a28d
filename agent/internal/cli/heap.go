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
		outsideHeap = 6 << 20         // stacks and the runtime's own tables count too
		quiet       = 2 * time.Second // a burst is over when nothing is collected for so long
	)
	release := time.AfterFunc(quiet, func() {
		runtime.GC() // A pool keeps its buffers through one collection.
		debug.FreeOSMemory()
	})
	release.Stop()

	// Starting up allocates nearly the 4 MiB at which Go would first collect, and
	// that collection would make the start a seventh slower.
	usual := debug.SetGCPercent(200)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)

	var afterCollection func(automatic uint64)
	afterCollection = func(automatic uint64) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/cycles/automatic:gc-cycles"}}
		metrics.Read(samples)
		debug.SetMemoryLimit(max(softHeapLimit, int64(samples[0].Value.Uint64())*4/3+outsideHeap))
		// The release's own collections are not automatic.
		if samples[1].Value.Uint64() > automatic {
			release.Reset(quiet)
		}
		runtime.AddCleanup(new([64]byte), afterCollection, samples[1].Value.Uint64())
	}
	afterCollection(0)
}
