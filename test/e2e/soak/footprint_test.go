package soak_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"bulkhead/test/rig"
)

// memorySlack is how much more private memory the agent may hold than at its start.
// Go keeps the records of every goroutine, thread and span that a peak needed,
// and mcp-go keeps an abandoned session for 30 s. The counts have no slack.
const memorySlack = 8 << 20

// footprint is what the agent holds.
type footprint struct {
	memory, goroutines     int64
	descriptors, processes []string
}

func (f footprint) String() string {
	return fmt.Sprintf("%s of private memory, %d goroutines, %d descriptors, %d processes in the container",
		size(f.memory), f.goroutines, len(f.descriptors), len(f.processes))
}

func (f footprint) holdsNoMoreThan(other footprint) bool {
	return f.goroutines <= other.goroutines && len(f.descriptors) <= len(other.descriptors) && len(f.processes) <= len(other.processes)
}

func (a *agent) footprint(t *testing.T) footprint {
	// A descriptor may close between the glob and readlink, which then fails.
	script := fmt.Sprintf("cd /proc/%d; cat status; echo; readlink fd/*; echo; exec ps -e -o args=", a.pid)
	parts := strings.Split(rig.Output(t, a.CommandAs("0", "sh", "-c", script)), "\n\n")
	if len(parts) != 3 {
		t.Fatalf("the agent cannot be seen: %q", parts)
	}
	return footprint{
		memory:      must(t)(number(parts[0], "RssAnon")) << 10,
		goroutines:  must(t)(a.metric("goroutines")),
		descriptors: strings.Split(parts[1], "\n"),
		processes:   strings.Split(parts[2], "\n"),
	}
}

// settledFootprint waits until the counts have stopped shrinking.
func (a *agent) settledFootprint(t *testing.T) footprint {
	last := a.footprint(t)
	rig.Until(t, "the agent to come to rest", func() bool {
		time.Sleep(500 * time.Millisecond)
		previous := last
		last = a.footprint(t)
		return previous.holdsNoMoreThan(last)
	})
	return last
}

func (a *agent) awaitFootprint(t *testing.T, before footprint) (now footprint) {
	rig.Wait(t, "the agent to let go of what the load needed", func() error {
		now = a.footprint(t)
		if now.holdsNoMoreThan(before) && now.memory <= before.memory+memorySlack {
			return nil
		}
		return fmt.Errorf("it has %s:\n%q\n%q", now, now.descriptors, now.processes)
	})
	return now
}
