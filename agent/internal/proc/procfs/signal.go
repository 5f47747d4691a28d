package procfs

import (
	"errors"
	"os"
	"syscall"
)

// Signal sends sig to the process that id names, or returns ErrGone. It never
// reaches another process that has been given the same pid.
//
// os.FindProcess pins whichever process has the pid with a pidfd, so checking
// the start time afterwards leaves no race. Before Linux 5.3 there is no
// pidfd, and the pid would have to wrap around between two system calls.
func Signal(id ID, sig syscall.Signal) error {
	if id.PID <= 0 {
		return ErrGone // kill(2) would take it for a group
	}
	pinned, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer pinned.Release() //nolint:errcheck // only closes the pidfd
	if _, err := System.Reread(id); err != nil {
		return err
	}
	if err = pinned.Signal(sig); errors.Is(err, os.ErrProcessDone) {
		return ErrGone
	}
	return err
}
