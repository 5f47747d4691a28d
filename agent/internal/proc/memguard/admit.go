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

// LowMemory means that a command was not started because too little memory was free.
const LowMemory fault.Code = "LOW_MEMORY"

// Warning returns a notice if headroom is low for this container's size, and otherwise "". It
// is called for every reply, so after a good reading it skips further readings for as long as
// it would take to use up the spare memory.
func (g *Guard) Warning(names fault.Names) string {
	if g.recentlyAmple() {
		return ""
	}
	now, memory := g.uptime(), g.Memory()
	if above := memory.Headroom() - policy.MarginsFor(memory).Warn; above >= 0 {
		g.ampleUntil.Store(int64(now + min(policy.TimeToUse(above), 250*time.Millisecond)))
		return ""
	}
	return names.Sprintf("Memory is low: %s.%s Stop what you no longer need before starting more; %s shows what holds it.",
		describeHeadroom(memory, names), sharedMemoryNote(memory), InspectLimits)
}

func (g *Guard) recentlyAmple() bool { return g.uptime() < time.Duration(g.ampleUntil.Load()) }

// Admit returns once there is room to start the command line, or fails as
// LowMemory after ten seconds.
func (g *Guard) Admit(ctx context.Context, line string) error {
	if g.recentlyAmple() { // The warning threshold is above the admission threshold.
		return nil
	}
	memory, ok := g.hasRoomToStart()
	if ok || freesMemory(line) {
		return nil
	}
	g.emit(Delayed, "", ProcessMemory{}, memory)
	deadline := time.After(g.admitTimeout)
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for !ok {
		select {
		case <-ctx.Done():
			return fault.New(fault.Cancelled, "cancelled while waiting for memory: %s", describeHeadroom(memory, g.options.Names)).
				Next("Free some memory, then run the command again.")
		case <-deadline:
			g.emit(Refused, "", ProcessMemory{}, memory)
			return fault.New(LowMemory, "the command was not started, because after %v there was still only %s.%s The largest processes are %s",
				g.admitTimeout, describeHeadroom(memory, g.options.Names), sharedMemoryNote(memory), describeProcesses(g.Largest(3))).
				Next("Stop a job or a process that you no longer need, then try again. Commands with rm or kill are always let in.")
		case <-poll.C:
			memory, ok = g.hasRoomToStart()
		}
	}
	return nil
}

func (g *Guard) hasRoomToStart() (resources.Memory, bool) {
	memory := g.Memory()
	return memory, memory.Headroom()+memory.Swap >= policy.MarginsFor(memory).Admit
}

// freesMemory reports whether a command line may free memory, as `rm /dev/shm/big` does.
// Refusing such a command would leave no way to end a shortage. A false match is harmless,
// because the command is still watched.
func freesMemory(line string) bool {
	return slices.ContainsFunc(commandWords(line), func(word string) bool {
		return slices.Contains([]string{"rm", "truncate", "kill", "pkill", "killall"}, word)
	})
}

// commandWords splits a command line roughly, and drops the directories of paths.
func commandWords(line string) []string {
	found := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"`", r) })
	for i, word := range found {
		found[i] = word[strings.LastIndexByte(word, '/')+1:]
	}
	return found
}

func describeHeadroom(m resources.Memory, names fault.Names) string {
	return fmt.Sprintf("%s free under %s", resources.Size(m.Headroom()), describeLimit(m, names))
}

func describeLimit(m resources.Memory, names fault.Names) string {
	return names.Sprintf("the %s limit of %s", resources.Size(m.Limit), m.LimitedBy)
}

func sharedMemoryNote(m resources.Memory) string {
	if !m.SharedIsSignificant() {
		return ""
	}
	return fmt.Sprintf(" Shared memory and files in /dev/shm or another tmpfs hold %s, and such files count until they are deleted.", resources.Size(m.Shared))
}
