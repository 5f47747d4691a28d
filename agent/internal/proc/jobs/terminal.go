package jobs

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/screen"
)

// maxTypedLine is a little under the longest line that the kernel passes on
// from a terminal that is read by lines. It drops the rest of a longer one.
const maxTypedLine = 4000

var errNoTerminal = errors.New("no pseudo-terminal could be opened")

// terminal is the agent's end of a pseudo-terminal.
type terminal struct {
	*os.File
	// device is the number of the command's end.
	device uint64
}

// openTerminal makes a pseudo-terminal. Like pipe, it returns the agent's end as
// a file that never blocks a thread, and the child's as a plain descriptor.
func openTerminal() (terminal, int, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	ours, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return terminal{}, -1, fmt.Errorf("%w: %w", errNoTerminal, err)
	}
	err = errors.Join(
		unix.IoctlSetPointerInt(ours, unix.TIOCSPTLCK, 0),
		unix.IoctlSetWinsize(ours, unix.TIOCSWINSZ, &unix.Winsize{Row: screen.Rows, Col: screen.Columns}),
	)
	child, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(ours), unix.TIOCGPTPEER, flags)
	var stat unix.Stat_t
	if errno != 0 {
		err = errno
	} else if err == nil {
		err = unix.Fstat(int(child), &stat)
	}
	return terminal{os.NewFile(uintptr(ours), "terminal"), stat.Rdev}, int(child), err
}

// passVerbatim makes a terminal pass input on as a pipe would, with no echo and
// no editing. It is still read by lines, since only then can input be ended.
func passVerbatim(fd int) error {
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag, modes.Lflag = 0, unix.ICANON
	modes.Cc[unix.VERASE], modes.Cc[unix.VKILL] = 0, 0
	return unix.IoctlSetTermios(fd, unix.TCSETS, modes)
}

func (t terminal) control(use func(fd int)) {
	if raw, err := t.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) }) // It fails once the job has ended.
	}
}

// answer types the emulator's answer to a question. It never blocks, so the
// answer is lost if the command has left the terminal's buffer full.
func (t terminal) answer(p []byte) {
	t.control(func(fd int) { _, _ = unix.Write(fd, p) })
}

// readsLines reports whether the kernel holds input back until a line ends.
func (t terminal) readsLines() (canonical bool) {
	t.control(func(fd int) {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		canonical = err == nil && modes.Lflag&unix.ICANON != 0
	})
	return canonical
}

// splitLongLines puts Ctrl-D into each line that is too long for the kernel. In
// the middle of a line it only passes on what has been typed so far.
func splitLongLines(text string) string {
	var split strings.Builder
	length := 0
	for _, char := range []byte(text) {
		if length++; char == '\n' || char == '\r' {
			length = 0
		} else if length > maxTypedLine {
			split.WriteString(string(screen.CtrlD))
			length = 1
		}
		split.WriteByte(char)
	}
	return split.String()
}
