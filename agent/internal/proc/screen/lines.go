// Package screen turns what a program prints into the plain text that a person
// would see: no colours, and only the last state of whatever was redrawn.
//
// Lines does that for a pipe, and Terminal for a pseudo-terminal. Both write
// text to a log once it can no longer change, and hold a bounded rest. Neither
// is safe for concurrent use.
package screen

import (
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// maxLine is the length at which an unfinished line goes to the log as it is.
const maxLine = 64 << 10

// Lines renders output that was written to a pipe. It does not use the terminal
// emulator, which would wrap long lines, expand tabs and be far slower.
type Lines struct {
	log  io.Writer
	line []byte // the unfinished line, from its last frame on
}

// NewLines returns a Lines that writes finished lines to log.
func NewLines(log io.Writer) *Lines { return &Lines{log: log} }

// Write takes the program's next output.
func (l *Lines) Write(p []byte) (int, error) {
	l.line = append(l.line, p...)
	end := bytes.LastIndexByte(l.line, '\n') + 1
	_, err := l.log.Write(renderLines(l.line[:end]))
	l.line = append(l.line[:0], lastFrame(l.line[end:])...)
	if err == nil && len(l.line) > maxLine {
		err = l.Close()
	}
	return len(p), err
}

// Pending returns the unfinished line.
func (l *Lines) Pending() string { return string(renderLine(l.line)) }

// FullScreen is always false, since a pipe has no screen.
func (l *Lines) FullScreen() bool { return false }

// Close writes the unfinished line to the log.
func (l *Lines) Close() error {
	_, err := l.log.Write(renderLine(l.line))
	l.line = nil
	return err
}

func isPlain(text []byte) bool {
	return bytes.IndexByte(text, ansi.ESC) < 0 && bytes.IndexByte(text, ansi.CR) < 0 && bytes.IndexByte(text, ansi.BS) < 0
}

func renderLines(text []byte) []byte {
	if isPlain(text) {
		return text
	}
	rendered := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		rendered = append(append(rendered, renderLine(line[:len(line)-1])...), '\n')
	}
	return rendered
}

func renderLine(line []byte) []byte {
	if isPlain(line) {
		return line
	}
	// A backspace removes a character, unless nothing is written after it.
	var rendered []byte
	for piece := range bytes.SplitSeq(bytes.TrimRight(visible(lastFrame(line)), "\b"), []byte("\b")) {
		_, size := utf8.DecodeLastRune(rendered)
		rendered = append(rendered[:len(rendered)-size], piece...)
	}
	return rendered
}

// lastFrame drops the frames of a line that a later one has replaced.
func lastFrame(line []byte) []byte {
	end := len(line)
	for start := end - 1; start > 0; start-- {
		if !startsFrame(line[start:]) {
			continue
		}
		if len(visible(line[start:end])) > 0 {
			return line[start:]
		}
		end = start
	}
	return line
}

// startsFrame reports whether text begins by moving the cursor to the first column.
func startsFrame(text []byte) bool {
	return text[0] == ansi.CR || text[0] == ansi.ESC &&
		(bytes.HasPrefix(text, []byte("\x1b[G")) || bytes.HasPrefix(text, []byte("\x1b[0G")) || bytes.HasPrefix(text, []byte("\x1b[1G")))
}

// visible removes escape sequences and carriage returns.
func visible(frame []byte) []byte {
	if bytes.IndexByte(frame, ansi.ESC) >= 0 {
		frame = []byte(ansi.Strip(string(frame)))
	}
	return bytes.ReplaceAll(frame, []byte("\r"), nil)
}
