package soak_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"bulkhead/test/rig"
)

// overfillCallQueue makes more calls than may run or wait, over every transport. Each
// waits for one job, which only a call that skips the queue can stop.
func overfillCallQueue(t *testing.T, a *agent) {
	const running, waiting, excess = 128, 1024, 48
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	var connections []connection
	for _, via := range transports {
		conn, err := via.open(ctx, a)
		rig.Must(t, err)
		defer conn.close()
		connections = append(connections, conn)
	}
	call := func(conn connection, tool string, args rig.Args) string {
		reply, err := conn.call(ctx, tool, args)
		if err != nil {
			return err.Error()
		}
		return reply
	}

	started, _, _ := strings.Cut(call(connections[0], "shell_exec", rig.Args{"command": "sleep 600", "background": true}), "\n")
	job := rig.JSON[struct{ JobID string }](t, started).JobID
	replies := make(chan string, running+waiting+excess)
	for i := range cap(replies) {
		go func() {
			replies <- call(connections[i%len(connections)], "job_output", rig.Args{"jobId": job, "waitFor": "exit", "waitMs": 300_000})
		}()
	}
	expect := func(n int, want string) {
		for i := range n {
			if reply := <-replies; !strings.Contains(reply, want) {
				t.Errorf("past the limit, reply %d of %d should have shown %q: %s", i+1, n, want, reply)
				return
			}
		}
	}
	expect(excess, "BUSY: 128 calls are running and 1024 more are waiting. Let some finish")
	rig.Contains(t, call(connections[0], "job_stop", rig.Args{"jobId": job}), `"endedBy":"cancelled"`)
	expect(running+waiting, `"endedBy":"cancelled"`)
	if !t.Failed() {
		t.Logf("%d calls at once: %d were refused as BUSY, and the rest answered", cap(replies), excess)
	}
}

func TestLargeWritesAtOnceTakeTurnsAndAllLand(t *testing.T) {
	a := startAgent(t)
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	content := strings.Repeat("sixteen bytes..\n", 4<<20/16)
	var writes errgroup.Group
	for i := range 6 * len(transports) {
		conn, err := transports[i%len(transports)].open(ctx, a)
		rig.Must(t, err)
		defer conn.close()
		path := fmt.Sprint("large", i)
		writes.Go(func() error {
			return new(load).expect(ctx, conn, call{"write_file", rig.Args{"path": path, "content": content}, path})
		})
	}
	if err := writes.Wait(); err != nil {
		t.Error(err)
	}
	a.checkNothingWasKilled(t)
	t.Logf("the agent's peak resident memory: %s", size(a.status(t, "VmHWM")))
	if sizes := a.Sh(t, "stat -c %s large* | uniq -c | xargs"); sizes != fmt.Sprint(6*len(transports), len(content)) {
		t.Errorf("counts and sizes: %s", sizes)
	}
}
