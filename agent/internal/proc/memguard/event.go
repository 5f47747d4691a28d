package memguard

import (
	"log/slog"
	"time"

	"bulkhead/agent/internal/proc/resources"
)

// Action is something that the guard did, or saw the kernel do.
type Action string

// The values of these constants appear in the audit log and the metrics.
const (
	Delayed      Action = "delayed" // A new command began to wait for free memory.
	Refused      Action = "refused" // A new command was refused after waiting in vain.
	Paused       Action = "paused"
	Resumed      Action = "resumed"
	Ended        Action = "ended"
	KernelKilled Action = "kernel_killed"
)

// Event records one action.
type Event struct {
	Time   time.Time
	Action Action
	// Command is the Name of the command, or empty for one that has not started.
	Command string
	// Process is the worker that was paused or resumed, or the largest of a
	// command that ended.
	Process ProcessMemory
	// Cause names the largest processes that are no command's, if an idle command was ended for their sake.
	Cause string
	// Memory is the reading that led to the action.
	Memory resources.Memory
}

// LogValue makes an event a group of attributes.
func (e Event) LogValue() slog.Value {
	return slog.GroupValue(
		slog.String("action", string(e.Action)), slog.String("command", e.Command),
		slog.String("process", e.Process.Name), slog.Int("pid", e.Process.PID), slog.Int64("bytes", e.Process.Size),
		slog.Int64("headroom", e.Memory.Headroom()), slog.Int64("limit", e.Memory.Limit))
}

func (g *Guard) emit(action Action, command string, process ProcessMemory, memory resources.Memory) {
	g.options.Observe(Event{Time: time.Now(), Action: action, Command: command, Process: process, Memory: memory})
}
