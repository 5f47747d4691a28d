package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/memguard"
)

// The log is two files. A rotation renames the current one over the older one.
const (
	currentFile = "audit.jsonl"
	olderFile   = "audit.1.jsonl"

	// MaxSize is the most that the two files hold together.
	MaxSize = 16 << 20
	// rotationMargin is room for the lines that writers add just as a file fills.
	rotationMargin = 512 << 10
)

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
	options  Options
	secrets  secrets
	rotateAt int64

	queueMu  sync.Mutex
	queue    []Entry
	flushing sync.WaitGroup

	mu       sync.Mutex
	file     *os.File
	line     bytes.Buffer
	end      int64 // the file's size after this log's last line
	writeErr error
}

// New returns a log, which must be closed. It touches no file until it is written to.
func New(options Options) *Log {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	return &Log{options: options, secrets: newSecrets(options.Token), rotateAt: MaxSize/2 - rotationMargin}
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
	l.flush(Entry{Time: began, Call: &call})
}

// JobEnded records the end of a command that no call was waiting for.
func (l *Log) JobEnded(command string, took time.Duration, end CommandEnd) {
	job := Job{Command: fmt.Sprintf("%.200s", l.Redact(command)), Milliseconds: float64(took.Milliseconds()), CommandEnd: end}
	l.flush(Entry{Time: time.Now(), Job: &job})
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
		Action: string(event.Action), Job: l.Redact(event.Command),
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
	l.closeFile()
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
		err := l.write(entry)
		if err != nil && l.writeErr == nil {
			l.options.Log.Warn("the audit log cannot be written; calls go on unrecorded until it can", "error", err)
		}
		l.writeErr = err
	}
}

func (l *Log) write(entry Entry) error {
	size, err := l.openWithRoom()
	if err != nil {
		return err
	}
	l.line.Reset()
	if size != l.end && size > 0 { // The last line is not ours, and may be torn.
		var last [1]byte
		if _, err := l.file.ReadAt(last[:], size-1); err == nil && last[0] != '\n' {
			l.line.WriteByte('\n')
		}
	}
	encoder := json.NewEncoder(&l.line)
	encoder.SetEscapeHTML(false) // People read and grep commands, with their && and >.
	if err := encoder.Encode(entry); err != nil {
		return err
	}
	// The line goes out in one write, so that O_APPEND keeps other processes' lines from
	// splitting it.
	n, err := l.file.Write(l.line.Bytes())
	if err == nil {
		l.end = size + int64(n)
	}
	return err
}

// openWithRoom opens the current file, rotating it if it is full, and returns its size. Only a
// full file is ever renamed, so the same check notices that another process has rotated the
// file.
func (l *Log) openWithRoom() (size int64, err error) {
	for {
		if l.file == nil {
			if l.file, err = os.OpenFile(filepath.Join(l.options.Dir, currentFile), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
				return 0, err
			}
		}
		var stat unix.Stat_t
		switch err = unix.Fstat(int(l.file.Fd()), &stat); {
		case err != nil, stat.Nlink == 0:
		case stat.Size < l.rotateAt:
			return stat.Size, nil
		default:
			err = l.rotate()
		}
		l.closeFile()
		if err != nil {
			return 0, err
		}
	}
}

// rotate renames the full file, unless another writer already has.
func (l *Log) rotate() error {
	// The lock is on the file that we have open, even if that has been renamed.
	lock := flock.New(fmt.Sprintf("/proc/self/fd/%d", l.file.Fd()), flock.SetFlag(os.O_RDWR))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	full, err := l.file.Stat()
	if err != nil {
		return err
	}
	current, err := os.Stat(l.file.Name())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || !os.SameFile(full, current):
		return err
	}
	return os.Rename(l.file.Name(), filepath.Join(l.options.Dir, olderFile))
}

func (l *Log) closeFile() {
	if l.file != nil {
		_ = l.file.Close() // Each write was checked.
	}
	l.file, l.end = nil, 0
}
