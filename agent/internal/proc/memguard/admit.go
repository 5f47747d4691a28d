package memguard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/internal/fault"
)

// LowMemory means that a command was not started, for lack of room.
const LowMemory fault.Code = "LOW_MEMORY"

// Warning returns a notice if headroom is short for this container's size, and
// otherwise "". It is made for every reply: after a healthy reading it only
// looks at the clock, until enough time has passed to use that headroom up.
func (g *Guard) Warning() string {
	if g.calm() {
		return ""
	}
	now, memory := g.age(), g.Memory()
	if above := memory.Headroom() - policy.MarginsFor(memory.Limit).Warn; above >= 0 {
		g.calmUntil.Store(int64(now + min(policy.TimeToUse(above), 250*time.Millisecond)))
		return ""
	}
	return g.options.Names.Sprintf("Memory is low: %s.%s Stop what you no longer need before starting more; %s shows what holds it.",
		describe(memory, g.options.Names), blameShared(memory), InspectLimits)
}

func (g *Guard) calm() bool { return g.age() < time.Duration(g.calmUntil.Load()) }

// Admit returns once there is room to start the command line, or fails as
// LowMemory after ten seconds.
func (g *Guard) Admit(ctx context.Context, line string) error {
	if g.calm() { // a warning comes before a refusal
		return nil
	}
	memory, ok := g.room()
	if ok || freesMemory(line) {
		return nil
	}
	g.emit(Delayed, "", Holder{}, memory)
	deadline := time.After(g.patience)
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for !ok {
		select {
		case <-ctx.Done():
			return fault.New(fault.Cancelled, "cancelled while waiting for memory: %s", describe(memory, g.options.Names)).
				Next("Free some memory, then run the command again.")
		case <-deadline:
			g.emit(Refused, "", Holder{}, memory)
			return fault.New(LowMemory, "the command was not started, because after %v there was still only %s.%s The largest processes are %s",
				g.patience, describe(memory, g.options.Names), blameShared(memory), list(g.Largest(3))).
				Next("Stop a job or a process that you no longer need, then try again. Commands with rm or kill are always let in.")
		case <-poll.C:
			memory, ok = g.room()
		}
	}
	return nil
}

func (g *Guard) room() (resources.Memory, bool) {
	memory := g.Memory()
	return memory, memory.Headroom()+memory.Swap >= policy.MarginsFor(memory.Limit).Admit
}

// freesMemory reports whether a line may be the way out of a shortage. Refusing
// `rm /dev/shm/big` would leave none. A false match is harmless, since the
// command is still watched.
func freesMemory(line string) bool {
	return slices.ContainsFunc(words(line), func(word string) bool {
		return slices.Contains([]string{"rm", "truncate", "kill", "pkill", "killall"}, word)
	})
}

// words splits a command line roughly, and drops the directories of paths.
func words(line string) []string {
	found := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"`", r) })
	for i, word := range found {
		found[i] = word[strings.LastIndexByte(word, '/')+1:]
	}
	return found
}

func describe(m resources.Memory, names fault.Names) string {
	return fmt.Sprintf("%s free under %s", resources.Size(m.Headroom()), limitOf(m, names))
}

func limitOf(m resources.Memory, names fault.Names) string {
	return names.Sprintf("the %s limit of %s", resources.Size(m.Limit), m.LimitedBy)
}

func blameShared(m resources.Memory) string {
	if !m.MuchIsShared() {
		return ""
	}
	return fmt.Sprintf(" Shared memory and files in /dev/shm or another tmpfs hold %s, and such files count until they are deleted.", resources.Size(m.Shared))
}
