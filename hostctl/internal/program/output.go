package program

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"bulkhead/internal/fault"
)

const (
	tailBytes     = 8 << 10
	summaryLines  = 3
	maxLineLength = 1 << 20
)

// MaxOutput is the most output that hostctl holds in memory from one command or file.
const MaxOutput = 8 << 20

// Buffer collects output, and discards what exceeds MaxOutput, so that a
// workspace cannot fill the host's memory.
type Buffer struct {
	kept     []byte
	exceeded bool
}

func (b *Buffer) Write(p []byte) (int, error) {
	room := MaxOutput - len(b.kept)
	b.kept = append(b.kept, p[:min(len(p), room)]...)
	b.exceeded = b.exceeded || len(p) > room
	return len(p), nil
}

// Bytes returns the output, or an error that names its source if any was discarded.
func (b *Buffer) Bytes(source string) ([]byte, error) {
	if b.exceeded {
		return nil, fault.New(fault.TooLarge, "%s gave more than %d MiB of output", source, MaxOutput>>20).
			Next("Check that the workspace and its tools are what you expect.")
	}
	return b.kept, nil
}

// Tail keeps the end of what is written to it. It is safe for concurrent use.
type Tail struct {
	mu      sync.Mutex
	kept    []byte
	dropped int64
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	if excess := len(t.kept) - tailBytes; excess > 0 {
		t.kept = t.kept[:copy(t.kept, t.kept[excess:])]
		t.dropped += int64(excess)
	}
	return len(p), nil
}

// Text returns what was kept, and the number of bytes that came before it.
func (t *Tail) Text() (kept string, dropped int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept), t.dropped
}

// Summary joins the last few lines into a clause for an error message.
func (t *Tail) Summary() string {
	kept, _ := t.Text()
	lines := strings.FieldsFunc(kept, func(r rune) bool { return r == '\n' || r == '\r' })
	lines = lines[max(0, len(lines)-summaryLines):]
	return strings.TrimRight(strings.Join(strings.Fields(StripControls(strings.Join(lines, "; "))), " "), ".")
}

// Lines is a writer that hands each line to a function, without its line feed.
// A line of more than a mebibyte arrives in pieces.
type Lines struct {
	Each    func(line []byte)
	partial []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, complete := bytes.CutSuffix(piece, []byte("\n"))
		l.partial = append(l.partial, text...)
		if complete || len(l.partial) > maxLineLength {
			l.Each(l.partial)
			l.partial = l.partial[:0]
		}
	}
	return len(p), nil
}

// Flush passes on the last line if it has no line feed.
func (l *Lines) Flush() {
	if len(l.partial) > 0 {
		l.Each(l.partial)
		l.partial = nil
	}
}

// IsClosedPipe reports whether err comes from a write to a pipe, such as standard output,
// whose reader has gone. It is false for a broken network connection.
func IsClosedPipe(err error) bool {
	_, isFile := errors.AsType[*fs.PathError](err)
	return isFile && errors.Is(err, errClosedPipe)
}
