package audit

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"bulkhead/agent/internal/proc/memguard"
)

var entryFiles = fileNames{"audit.jsonl", "audit.1.jsonl"}

// maxQueued is the most guard actions that may wait for a stalled disk. Later ones are
// dropped.
const maxQueued = 4096

// Options describe a log. Only Dir is required.
type Options struct {
	Dir       string
	Workspace string
	// Token is the agent's token, if the user chose it, so that it can be redacted. A
	// generated token is recognised by its shape.
	Token string
	// Mask, if set, masks further secrets.
	Mask func(string) string
	// Log is told when the audit log cannot be written.
	Log *slog.Logger
}

// Log appends entries. It is safe for concurrent use. A failed write does not fail the call
// that is being logged; WriteError reports it.
type Log struct {
	options Options
	secrets secrets

	queueMu  sync.Mutex
	queue    []Entry
	flushing sync.WaitGroup

	mu               sync.Mutex
	entries, results appender
	writeErr         error
}

// New returns a log, which must be closed. It touches no file until it is written to.
func New(options Options) *Log {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	return &Log{
		options: options, secrets: newSecrets(options.Token),
		entries: newAppender(options.Dir, entryFiles), results: newAppender(options.Dir, resultFiles),
	}
}

// Dir is where the log is kept.
func (l *Log) Dir() string { return l.options.Dir }

// Workspace is what this log's entries are marked with.
func (l *Log) Workspace() string { return l.options.Workspace }

// Redact gives text without the credentials that can be recognised in it.
func (l *Log) Redact(text string) string {
	if l.options.Mask != nil {
		text = l.options.Mask(text)
	}
	return l.secrets.redact(text)
}

// Call records a call, whose Arguments are as the client sent them. The line has been written
// when Call returns, so it survives a crash of the agent after the reply.
func (l *Log) Call(began time.Time, took time.Duration, call Call) {
	call.Milliseconds = float64(took.Microseconds()) / 1000
	call.Client, call.Tool = l.Redact(call.Client), l.Redact(call.Tool)
	call.Arguments = summarizeArguments(call.Arguments, l.Redact)
	l.flush(Entry{Time: began, Call: &call, ResultID: l.keep(call.Result)})
}

// JobEnded records the end of a command that no call was waiting for.
func (l *Log) JobEnded(command string, took time.Duration, end CommandEnd, result Result) {
	job := Job{Command: fmt.Sprintf("%.200s", l.Redact(command)), Milliseconds: float64(took.Milliseconds()), CommandEnd: end}
	l.flush(Entry{Time: time.Now(), Job: &job, ResultID: l.keep(result)})
}

// Guard records an action without waiting for the disk: the guard acts when
// memory is short, which is when a write may stall.
func (l *Log) Guard(event memguard.Event) {
	l.queueMu.Lock()
	defer l.queueMu.Unlock()
	if len(l.queue) == maxQueued {
		return
	}
	l.queue = append(l.queue, Entry{Time: event.Time, Guard: &GuardAction{
		Action: string(event.Action), Cause: event.Cause, Job: l.Redact(event.Command),
		Process: event.Process.Name, PID: event.Process.PID, Size: event.Process.Size,
		Used: event.Memory.Used, Limit: event.Memory.Limit,
	}})
	if len(l.queue) == 1 {
		l.flushing.Go(func() { l.flush() })
	}
}

// WriteError returns why the last line could not be written, or nil.
func (l *Log) WriteError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writeErr
}

// Close writes what is queued. Close the guard first.
func (l *Log) Close() {
	l.flushing.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries.closeFile()
	l.results.closeFile()
}

// flush writes the queued guard actions and then the given entries, so that a call is logged
// after the actions that were taken during it.
func (l *Log) flush(more ...Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queueMu.Lock()
	entries := append(l.queue, more...) //nolint:gocritic // the queue is handed over
	l.queue = nil
	l.queueMu.Unlock()

	for _, entry := range entries {
		entry.Version, entry.Workspace = Version, l.options.Workspace
		entry.Time = entry.Time.UTC().Truncate(time.Millisecond)
		err := l.entries.write(entry)
		if err != nil && l.writeErr == nil {
			l.options.Log.Warn("the audit log cannot be written; calls go on unrecorded until it can", "error", err)
		}
		l.writeErr = err
	}
}
