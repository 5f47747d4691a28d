package memguard

import (
	"cmp"

	"golang.org/x/sys/unix"
)

// tether has the kernel continue a paused process if the guard dies, however it
// dies. A stopped process does not even act on SIGTERM, so without this it
// would hold its memory for good.
//
// It is a pipe of which the guard holds both ends. When either end closes, the
// kernel signals the owner of the other, and here that owner is the process and
// that signal is SIGCONT. A helper process could do the same, but starting one
// takes a fork just when workers are using up the memory and the processors.
type tether [2]int

// tie binds a tether to the process that has the pid now, not to the number.
func tie(pid int) (*tether, error) {
	var t tether
	if err := unix.Pipe2(t[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	// The signal comes first: the default one, SIGIO, would kill.
	for _, setting := range [][2]int{{unix.F_SETSIG, int(unix.SIGCONT)}, {unix.F_SETOWN, pid}, {unix.F_SETFL, unix.O_ASYNC}} {
		if err := t.set(setting[0], setting[1]); err != nil {
			t.untie()
			return nil, err
		}
	}
	return &t, nil
}

func (t *tether) set(command, value int) error {
	_, first := unix.FcntlInt(uintptr(t[0]), command, value)
	_, second := unix.FcntlInt(uintptr(t[1]), command, value)
	return cmp.Or(first, second)
}

// untie lets go without a signal.
func (t *tether) untie() {
	_ = t.set(unix.F_SETOWN, 0) // nobody is always a valid owner
	t.drop()
}

// drop is what the guard's death does.
func (t *tether) drop() {
	for _, end := range t {
		_ = unix.Close(end) // nothing was written
	}
}
