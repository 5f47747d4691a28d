package jobs

import (
	"errors"
	"os"
	"time"

	"bulkhead/internal/fault"
)

// inputPatience is how long a write waits for a job to read.
const inputPatience = 2 * time.Second

// Write sends text to a background job's input, and then ends the input if
// asked to. It gives up on a job that does not read.
func (j *Job) Write(text string, thenClose bool) error {
	s := &j.streams
	closed := fault.New(InputClosed, "%s takes no more input", j.ID).
		Next("Only a running job that was started with background: true does, until its input is closed.")
	if s.input == nil {
		return closed
	}
	deadline := time.Now().Add(inputPatience)
	for !s.inputMu.TryLock() {
		if time.Now().After(deadline) {
			return fault.New(InputFull, "%s has not yet read its earlier input, so nothing was sent", j.ID).Next("See what it is doing with %s.", ReadJobs)
		}
		time.Sleep(10 * time.Millisecond)
	}
	defer s.inputMu.Unlock()
	if s.input.SetWriteDeadline(time.Now().Add(inputPatience)) != nil {
		return closed
	}
	switch n, err := s.input.WriteString(text); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fault.New(InputFull, "%s is not reading: only the first %d of %d bytes were sent", j.ID, n, len(text)).
			Next("See what it is doing with %s, then send the rest.", ReadJobs)
	case err != nil:
		return closed
	case thenClose:
		return s.endInput()
	}
	return nil
}

// endInput gives the command the end of its input. A terminal stays open for
// output, and gets the character that Ctrl-D types.
func (s *streams) endInput() error {
	if s.input != s.outputs[0].file {
		return s.input.Close()
	}
	_, err := s.input.WriteString("\x04")
	return err
}
