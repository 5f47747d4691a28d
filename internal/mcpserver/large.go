package mcpserver

import (
	"context"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// largeRequest is the size from which a request needs the largeRequestLimiter.
	largeRequest = 256 << 10
	// longestHold keeps a stalled sender or a long command from blocking the others.
	longestHold = 5 * time.Second
)

// largeRequestLimiter lets one large request be read and answered at a time.
// Each is in memory twice, as it was sent and as it was decoded.
type largeRequestLimiter chan struct{}

// acquire waits until no other large request is in progress, or until ctx ends.
// release may be called more than once.
func (l largeRequestLimiter) acquire(ctx context.Context) (release func()) {
	select {
	case l <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	debug.FreeOSMemory() // What the last large request left must not add to this one.
	release = sync.OnceFunc(func() { <-l })
	time.AfterFunc(longestHold, release)
	return release
}

// dropReadBuffers gives back the pieces in which a request of size bytes was read.
// Otherwise the largest requests would be in memory three times.
func dropReadBuffers(size int) {
	if size >= 8<<20 {
		debug.FreeOSMemory()
	}
}
