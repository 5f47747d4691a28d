// Package soak_test holds the daemon under load in a small container. Fifty
// clients work over every transport, and hang up at random.
package soak_test

import (
	"flag"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"bulkhead/test/rig"
)

var (
	duration = flag.Duration("soak", 8*time.Second, "how long the clients work; the full form is 10m")
	seed     = flag.Uint64("seed", 1, "decides each client's calls and hang-ups, though not how they interleave")
)

const clients = 50

func TestUnderLoadNothingIsLostKilledOrLeftBehind(t *testing.T) {
	a := startAgent(t)
	startMemory := a.status(t, "RssAnon")
	load := &load{agent: a}
	// One session on each transport starts whatever the agent starts on first use.
	for _, via := range transports {
		rig.Must(t, load.runSession(t.Context(), via, rand.New(rand.NewPCG(*seed, 0)), closeCleanly))
	}
	// The first command that prints something opens the file of results.
	first := rig.HTTP(t, a.MCP)
	first.OK(t, "shell_exec", rig.Args{"command": "echo first", "timeout": rig.Patience.Milliseconds()})
	rig.Must(t, first.Close())
	before := a.settledFootprint(t)
	before.memory = startMemory

	peak := a.watchMemory(t)
	// This comes first because it needs every slot of the queue, and the calls of a
	// disconnected client hold theirs for a moment.
	overfillCallQueue(t, a)
	load.deadline = time.Now().Add(*duration)
	group, ctx := errgroup.WithContext(t.Context())
	for i := range clients {
		group.Go(func() error {
			random := rand.New(rand.NewPCG(*seed, uint64(i+1)))
			// This starting value gives every transport every kind of disconnect, even with
			// one session for each client.
			for n := i / len(transports); time.Now().Before(load.deadline); n += random.IntN(len(disconnectKinds)) {
				if err := load.runSession(ctx, transports[i%len(transports)], random, disconnectKinds[n%len(disconnectKinds)]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
	t.Logf("%d clients for %s, seed %d: %d calls answered; %d disconnects, %d of them during a call",
		clients, *duration, *seed, load.answered.Load(), load.sessions.Load(), load.interrupted.Load())
	t.Logf("%d calls waited so long for their checkpoint that they ran without one", load.withoutCheckpoint.Load())
	t.Logf("peak: %s in the container, of %s; the agent's resident memory %s", size(peak()), size(limit), size(a.status(t, "VmHWM")))

	a.checkNothingWasKilled(t)
	if t.Failed() {
		return
	}
	a.checkProtections(t)
	t.Logf("before: %s", before)
	t.Logf("after:  %s", a.awaitFootprint(t, before))
	load.editLog.check(t, filepath.Join(a.Workspace, editLogFile))
}
