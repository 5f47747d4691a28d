package jobs

import "context"

// Observer is called before a command's first process starts, with the context
// of the call that starts it. The listener that it returns gets the command's
// later events, one at a time.
type Observer func(context.Context, Start) Listener

// Start describes a command that is about to start.
type Start struct {
	Job *Job
	// Background means that no caller will wait for the command.
	Background bool
}

// Listener takes an event, and returns notices for the command's result.
type Listener func(Event) (notices []string)

// Event is something that has happened to a command.
type Event struct {
	Kind EventKind
	// Result is how the command has gone so far.
	Result Result
}

// EventKind says what has happened to a command.
type EventKind int

// The kinds of event. Each command has at most one of each, and its last is
// Ended or NotStarted.
const (
	// Detached means that the caller gets its answer now, while processes go on.
	Detached EventKind = iota
	// Ended means that every process of the command has exited.
	Ended
	// NotStarted means that the first process could not be started.
	NotStarted
)

// Observe adds an observer. Call it before the first command starts.
func (r *Runner) Observe(o Observer) { r.observers = append(r.observers, o) }

// announce tells the observers of the job.
func (j *Job) announce(ctx context.Context, background bool) {
	for _, observer := range j.runner.observers {
		j.listeners = append(j.listeners, observer(ctx, Start{j, background}))
	}
}

func (j *Job) emit(kind EventKind, result Result) (notices []string) {
	for _, listener := range j.listeners {
		notices = append(notices, listener(Event{kind, result})...)
	}
	return notices
}
