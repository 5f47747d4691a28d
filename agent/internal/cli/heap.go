package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// softHeapLimit makes the collector work harder before the agent takes much of
// the memory that it is there to guard. It is no cap.
const softHeapLimit = 40 << 20

// keepHeapSmall sets that limit, and moves it after each collection to stay
// above what is live. The index of a huge tree outgrows a fixed limit, and the
// collector would then run without pause and slow every call.
func keepHeapSmall() {
	const outsideHeap = 6 << 20 // stacks and the runtime's own tables count too
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(softHeapLimit, int64(live[0].Value.Uint64())*4/3+outsideHeap))
	runtime.AddCleanup(new([64]byte), func(struct{}) { keepHeapSmall() }, struct{}{})
}
