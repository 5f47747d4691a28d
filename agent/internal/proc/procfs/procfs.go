// Package procfs reads processes from /proc and signals them.
//
// A process is named by its pid together with its start time, so a pid that
// the kernel has handed out again is never mistaken for the process that had
// it before. Reading is cheap enough for a loop that runs every millisecond.
package procfs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// ErrGone means that the process has ended, whoever has its pid now.
var ErrGone = errors.New("the process has ended")

// clockTick is the unit of the times in /proc. Linux fixes it at 100 Hz for user
// space on every architecture that Go supports.
const clockTick = 10 * time.Millisecond

// FS is the directory of a proc file system, or of a fixture shaped like one.
type FS string

// System is the real /proc.
const System FS = "/proc"

// ID names one process for as long as the machine runs.
type ID struct {
	PID   int
	Start uint64 // clock ticks since boot
}

// State is the scheduler's letter for a process.
type State byte

// These are the states that callers distinguish.
const (
	Running  State = 'R'
	Sleeping State = 'S'
	Stopped  State = 'T'
	Zombie   State = 'Z'
)

// Process is one reading of /proc/PID/stat.
type Process struct {
	ID
	Name       string // the kernel keeps 15 bytes
	State      State
	Parent     int
	Group      int
	Session    int
	Foreground int // the foreground group of its terminal, or -1
	Threads    int
	CPU        time.Duration // user and system, without its children's
	RSS        int64         // bytes, mapped files included
}

// Ended reports whether only the exit status is left. A process whose first
// thread has returned also shows as a zombie, while its other threads run on.
func (p Process) Ended() bool {
	return p.State == 'X' || p.State == Zombie && p.Threads <= 1
}

// Read returns the process that has pid now, or ErrGone.
func (fs FS) Read(pid int) (Process, error) {
	var buf [1024]byte
	line, err := readInto(fs.path(pid, "stat"), buf[:0])
	if err != nil {
		return Process{}, err
	}
	p, ok := parseStat(line)
	if !ok {
		return Process{}, fmt.Errorf("%s is not in the kernel's format", fs.path(pid, "stat"))
	}
	p.PID = pid
	return p, nil
}

// Reread returns a fresh reading of the same process, or ErrGone.
func (fs FS) Reread(id ID) (Process, error) {
	p, err := fs.Read(id.PID)
	if err == nil && p.Start != id.Start {
		return Process{}, ErrGone
	}
	return p, err
}

// parseStat takes the name from the first "(" to the last ")", because a
// program chooses its own name and may put anything in it.
func parseStat(line []byte) (Process, bool) {
	open, end := bytes.IndexByte(line, '('), bytes.LastIndexByte(line, ')')
	if open < 0 || end < open || len(line) < end+4 {
		return Process{}, false
	}
	var field [25]int64 // numbered as in proc(5)
	next := 4
	for text := range bytes.FieldsSeq(line[end+3:]) {
		n, err := strconv.ParseInt(string(text), 10, 64)
		if err != nil {
			return Process{}, false
		}
		field[next] = n
		if next++; next == len(field) {
			break
		}
	}
	return Process{
		ID:         ID{Start: uint64(field[22])},
		Name:       string(line[open+1 : end]),
		State:      State(line[end+2]),
		Parent:     int(field[4]),
		Group:      int(field[5]),
		Session:    int(field[6]),
		Foreground: int(field[8]),
		Threads:    int(field[20]),
		CPU:        time.Duration(field[14]+field[15]) * clockTick,
		RSS:        field[24] * int64(os.Getpagesize()),
	}, next == len(field)
}

func (fs FS) path(pid int, name string) string {
	return string(fs) + "/" + strconv.Itoa(pid) + "/" + name
}

// readInto appends a file to buf. It bypasses os.File, whose poller and
// finalizer cost more than reading these small files does.
func readInto(path string, buf []byte) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, pathError(path, err)
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was written
	for {
		if len(buf) == cap(buf) {
			buf = append(make([]byte, 0, 2*cap(buf)+512), buf...)
		}
		n, err := unix.Read(fd, buf[len(buf):cap(buf)])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, pathError(path, err)
		case n == 0:
			return buf, nil
		default:
			buf = buf[:len(buf)+n]
		}
	}
}

func pathError(path string, err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) {
		return ErrGone
	}
	return &os.PathError{Op: "read", Path: path, Err: err}
}

// readDirNames lists a directory, unsorted.
func readDirNames(dir string) ([]string, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, pathError(dir, err)
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was written
	var found []string
	var buf [4096]byte
	for {
		n, err := unix.ReadDirent(fd, buf[:])
		if err != nil {
			return nil, pathError(dir, err)
		}
		if n == 0 {
			return found, nil
		}
		_, _, found = unix.ParseDirent(buf[:n], -1, found)
	}
}
