package jobs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// The size of a command's terminal.
const (
	TerminalColumns = 120
	TerminalRows    = 40
)

// openTerminal makes a pseudo-terminal. Like pipe, it returns the agent's end as
// a file that never blocks a thread, and the child's as a plain descriptor.
func openTerminal() (*os.File, int, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	ours, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, -1, err
	}
	err = errors.Join(
		unix.IoctlSetPointerInt(ours, unix.TIOCSPTLCK, 0),
		unix.IoctlSetWinsize(ours, unix.TIOCSWINSZ, &unix.Winsize{Row: TerminalRows, Col: TerminalColumns}),
	)
	child, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(ours), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		err = errno
	}
	return os.NewFile(uintptr(ours), "terminal"), int(child), err
}
