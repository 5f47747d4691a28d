package jobs

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/screen"
	"bulkhead/internal/fault"
)

// inputTimeout is how long a write waits for a job to read.
const inputTimeout = 2 * time.Second

// Input is what to send to a job, in the order of its fields.
type Input struct {
	Text string
	// Keys are names for screen.ParseKey. Without a terminal, Enter is a
	// newline, Ctrl-C sends SIGINT, Ctrl-D ends the input, and there are no others.
	Keys []string
	// Close ends the input.
	Close bool
}

// Send gives a job input. It gives up on a job that does not read.
func (j *Job) Send(in Input) error {
	keys, err := j.parseKeys(in.Keys)
	if err != nil {
		return err
	}
	if j.command.Streams == TerminalInput && in.Text == string(screen.CtrlC) {
		in.Text, keys = "", append([]screen.Key{screen.CtrlC}, keys...)
	}
	if j.Interactive() {
		j.transcript.noteActivity()
	}
	if j.command.Streams == Terminal {
		in.Text = strings.NewReplacer("\r\n", string(screen.Enter), "\n", string(screen.Enter)).Replace(in.Text)
	}
	if in.Text != "" || len(keys) == 0 {
		err = j.write(in.Text)
	}
	for i := 0; i < len(keys) && err == nil; i++ {
		err = j.press(keys[i])
	}
	if in.Close && err == nil {
		err = j.endInput()
	}
	return err
}

func (j *Job) parseKeys(names []string) (keys []screen.Key, err error) {
	for _, name := range names {
		key, err := screen.ParseKey(name)
		if err != nil {
			return nil, err
		}
		if j.command.Streams != Terminal && !slices.Contains([]screen.Key{screen.Enter, screen.CtrlC, screen.CtrlD}, key) {
			return nil, fault.New(fault.InvalidArgument, "%s has no terminal to press %q on, so nothing was sent", j.ID, name).
				Next("Send text, enter, ctrl-c or ctrl-d, or run the command again with %s.", WithTerminal)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (j *Job) press(key screen.Key) error {
	switch {
	case j.command.Streams == Terminal:
		return j.write(j.transcript.encode(key))
	case key == screen.Enter:
		return j.write("\n")
	case key == screen.CtrlD:
		return j.endInput()
	case !j.Running():
		return j.inputClosed()
	}
	if watch := j.guardWatch(); watch != nil {
		watch.SuspendPacing(signalGrace)
	}
	j.signal(unix.SIGINT)
	return nil
}

func (j *Job) inputClosed() error {
	return fault.New(InputClosed, "%s takes no more input", j.ID).
		Next("Only a running job does, until its input is closed. See how it is with %s.", ReadJobs)
}

func (j *Job) write(text string) error {
	s := &j.streams
	if s.input == nil {
		return j.inputClosed()
	}
	deadline := time.Now().Add(inputTimeout)
	for !s.inputMu.TryLock() {
		if time.Now().After(deadline) {
			return fault.New(InputFull, "%s has not yet read its earlier input, so nothing was sent", j.ID).Next("See what it is doing with %s.", ReadJobs)
		}
		time.Sleep(10 * time.Millisecond)
	}
	defer s.inputMu.Unlock()
	if s.input.SetWriteDeadline(time.Now().Add(inputTimeout)) != nil {
		return j.inputClosed()
	}
	if j.Interactive() && s.terminal.readsLines() {
		text = splitLongLines(text)
	}
	switch n, err := s.input.WriteString(text); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fault.New(InputFull, "%s is not reading: only the first %d of %d bytes were sent", j.ID, n, len(text)).
			Next("See what it is doing with %s, then send the rest.", ReadJobs)
	case err != nil:
		return j.inputClosed()
	case text != "":
		s.midLine.Store(!strings.ContainsAny(text[len(text)-1:], "\r\n"+string(screen.CtrlC+screen.CtrlD)))
	}
	return nil
}

// UnsentLine reports whether the job has yet to get its latest input, because
// its terminal is read by lines and the line has not been ended.
func (j *Job) UnsentLine() bool {
	return j.Interactive() && j.streams.midLine.Load() && j.streams.terminal.readsLines()
}

// endInput closes a pipe. A terminal stays open, and gets Ctrl-D, which ends
// the input only at the start of a line.
func (j *Job) endInput() error {
	switch {
	case j.UnsentLine():
		return j.write(string(screen.CtrlD + screen.CtrlD))
	case j.Interactive():
		return j.write(string(screen.CtrlD))
	case j.streams.input == nil || j.streams.input.Close() != nil:
		return j.inputClosed()
	}
	return nil
}
