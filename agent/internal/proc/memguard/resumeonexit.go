package memguard

import (
	"cmp"

	"golang.org/x/sys/unix"
)

// resumeOnExit makes the kernel continue a paused process if the guard dies, however it dies.
// A stopped process does not even act on SIGTERM, so without this it would hold its memory
// forever.
//
// It is a pipe with O_ASYNC, and the guard holds both ends. When one end closes, the kernel
// signals the owner (F_SETOWN) of the other. Here the owner is the paused process and the
// signal is SIGCONT. A helper process could do the same, but starting one takes a fork just
// when memory and processors are scarce.
type resumeOnExit [2]int

// armResumeOnExit sets up the pipe for a process. The kernel remembers the process itself, so
// a later process with the same pid gets no signal.
func armResumeOnExit(pid int) (*resumeOnExit, error) {
	var r resumeOnExit
	if err := unix.Pipe2(r[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	// The signal is set first, because the default one, SIGIO, would kill the process.
	for _, setting := range [][2]int{{unix.F_SETSIG, int(unix.SIGCONT)}, {unix.F_SETOWN, pid}, {unix.F_SETFL, unix.O_ASYNC}} {
		if err := r.fcntlBoth(setting[0], setting[1]); err != nil {
			r.disarm()
			return nil, err
		}
	}
	return &r, nil
}

func (r *resumeOnExit) fcntlBoth(command, value int) error {
	_, first := unix.FcntlInt(uintptr(r[0]), command, value)
	_, second := unix.FcntlInt(uintptr(r[1]), command, value)
	return cmp.Or(first, second)
}

// disarm closes the pipe without signalling the process.
func (r *resumeOnExit) disarm() {
	_ = r.fcntlBoth(unix.F_SETOWN, 0) // Clearing the owner cannot fail.
	r.close()
}

// close closes the pipe, as the guard's death would. That sends SIGCONT unless the owner was
// cleared.
func (r *resumeOnExit) close() {
	for _, end := range r {
		_ = unix.Close(end)
	}
}
