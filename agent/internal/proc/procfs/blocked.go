package procfs

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxWatched is how many descriptors of one select or poll are examined.
const maxWatched = 1024

// waitKind is how a system call names the descriptors that it waits for.
type waitKind int

const (
	waitsInRead waitKind = iota + 1
	waitsInSelect
	waitsInPoll
	waitsInEpoll
)

func kindOfCall(number int) waitKind {
	switch number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_SPLICE:
		return waitsInRead
	case unix.SYS_PSELECT6:
		return waitsInSelect
	case unix.SYS_PPOLL:
		return waitsInPoll
	case unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
		return waitsInEpoll
	}
	return kindOfOlderCall(number)
}

// AwaitedInputs returns the descriptors that a process's threads are blocked on,
// waiting for something to read. It finds none in a process that the caller
// would not be allowed to trace.
func (fs FS) AwaitedInputs(pid int) (fds []int) {
	threads, _ := readDirNames(fs.path(pid, "task"))
	for _, thread := range threads {
		line, _ := readInto(fs.path(pid, "task/"+thread+"/syscall"), nil)
		var number int
		var first, second uint64
		if _, err := fmt.Sscanf(string(line), "%d %v %v", &number, &first, &second); err != nil {
			continue // The thread is running.
		}
		switch kindOfCall(number) {
		case waitsInRead:
			fds = append(fds, int(first))
		case waitsInSelect:
			fds = append(fds, fs.selected(pid, second, int(min(first, maxWatched)))...)
		case waitsInPoll:
			fds = append(fds, fs.polled(pid, first, int(min(second, maxWatched)))...)
		case waitsInEpoll:
			fds = append(fds, fs.epolled(pid, int(first))...)
		}
	}
	return fds
}

// selected reads an fd_set, which is a bitmap.
func (fs FS) selected(pid int, address uint64, count int) (fds []int) {
	set := fs.memoryAt(pid, address, (count+7)/8)
	for fd := range min(count, 8*len(set)) {
		if set[fd/8]&(1<<(fd%8)) != 0 {
			fds = append(fds, fd)
		}
	}
	return fds
}

// polled reads an array of struct pollfd.
func (fs FS) polled(pid int, address uint64, count int) (fds []int) {
	entries := make([]unix.PollFd, count)
	if _, err := binary.Decode(fs.memoryAt(pid, address, binary.Size(entries)), binary.NativeEndian, entries); err != nil {
		return nil
	}
	for _, entry := range entries {
		if entry.Events&unix.POLLIN != 0 {
			fds = append(fds, int(entry.Fd))
		}
	}
	return fds
}

func (fs FS) epolled(pid, epoll int) (fds []int) {
	info, _ := readInto(fs.path(pid, "fdinfo/"+strconv.Itoa(epoll)), nil)
	for line := range strings.Lines(string(info)) {
		var fd, events int64
		if _, err := fmt.Sscanf(line, "tfd: %d events: %x", &fd, &events); err == nil && events&unix.EPOLLIN != 0 {
			fds = append(fds, int(fd))
		}
	}
	return fds
}

// memoryAt returns as much of a range of a process's memory as can be read.
func (fs FS) memoryAt(pid int, address uint64, size int) []byte {
	file, err := os.Open(fs.path(pid, "mem"))
	if err != nil {
		return nil
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	buf := make([]byte, size)
	n, _ := file.ReadAt(buf, int64(address))
	return buf[:n]
}

// Device returns the number of the device that a process has open as fd, or 0.
func (fs FS) Device(pid, fd int) uint64 {
	var stat unix.Stat_t
	if unix.Stat(fs.path(pid, "fd/"+strconv.Itoa(fd)), &stat) != nil {
		return 0
	}
	return stat.Rdev
}
