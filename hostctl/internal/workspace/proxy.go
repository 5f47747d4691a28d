package workspace

import (
	"context"
	"os"
	"sync"
	"time"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/network"
)

// ServeNetwork serves a running workspace's proxy until ctx ends or stop is called, and returns once the
// agent is using it. It starts an agent that is down at first. If that fails, or the agent goes
// down later, it keeps trying in the background.
// For a workspace with no allowlist it does nothing.
//
// Several processes may do this at once. The agent gives new connections to the one that came first.
func (h *Host) ServeNetwork(ctx context.Context, w Workspace) (stop func(), err error) {
	const retryInterval = 500 * time.Millisecond
	if err := w.CheckIsolated(); err != nil || w.Allowlist == nil {
		return func() {}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	firstTry, tried := context.WithTimeout(ctx, h.Limits.Query)
	defer tried()
	var serving sync.WaitGroup
	serving.Go(func() {
		for first := true; ctx.Err() == nil; first = false {
			h.serveLink(ctx, w, tried)
			if first && firstTry.Err() == nil {
				_, _ = h.EnsureAgent(ctx, w, guest.Settings{}) // If it fails, so does the next try.
				continue
			}
			tried()
			pause(ctx, retryInterval)
			if fresh, err := h.Refresh(ctx, w); err == nil && fresh.Allowlist != nil {
				w = fresh
			} else {
				pause(ctx, 10*retryInterval) // Looking for a workspace that has gone asks every backend.
			}
		}
	})
	<-firstTry.Done()
	return func() { cancel(); serving.Wait() }, nil
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

// serveLink serves one link to the agent until it closes.
func (h *Host) serveLink(ctx context.Context, w Workspace, ready func()) {
	if inside, err := w.Inside(); err == nil {
		proxy := network.Proxy{Allowlist: *w.Allowlist, Dialer: network.SystemDialer(), GitLogin: h.Clones.Git.Login, Getenv: os.Getenv}
		proxy.Serve(ctx, inside.Uplink(ctx), ready)
	}
}

// Denials returns a function that lists what the workspace has been denied since this call.
func (w Workspace) Denials() func() []network.Denial {
	load := func() (record network.Record) {
		if w.Allowlist != nil {
			record, _ = w.Allowlist.Record().Load() // `hostctl net` reports a record that cannot be read.
		}
		return record
	}
	before := load()
	return func() []network.Denial { return load().DeniedSince(before) }
}

// WatchDenials returns a function that prints what Denials would list.
func (w Workspace) WatchDenials(console Console) (show func()) {
	denials := w.Denials()
	return func() {
		const most = 8
		all := denials()
		for _, denial := range all[max(0, len(all)-most):] {
			console.Say("hostctl: %s", denial)
		}
	}
}
