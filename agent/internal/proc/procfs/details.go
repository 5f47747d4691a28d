package procfs

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// Args returns a process's command line. A zombie has none.
func (fs FS) Args(pid int) ([]string, error) { return fs.strings(pid, "cmdline") }

// Environ returns the environment that a process was started with.
func (fs FS) Environ(pid int) ([]string, error) { return fs.strings(pid, "environ") }

func (fs FS) strings(pid int, name string) ([]string, error) {
	raw, err := readInto(fs.path(pid, name), nil)
	if len(raw) == 0 {
		return nil, err
	}
	return strings.Split(strings.TrimRight(string(raw), "\x00"), "\x00"), nil
}

// Pipes returns the inodes of the pipes that a process has open.
func (fs FS) Pipes(pid int) []uint64 { return fs.inodes(pid, "pipe:[") }

// inodes returns the inodes of one kind that a process has open. There are none if it has
// ended or hides its descriptors.
func (fs FS) inodes(pid int, kind string) []uint64 {
	fds, _ := readDirNames(fs.path(pid, "fd"))
	var found []uint64
	for _, fd := range fds {
		if inode := fs.inode(pid, fd, kind); inode != 0 {
			found = append(found, inode)
		}
	}
	return found
}

// Pipe returns the inode of the pipe at one of a process's descriptors, or 0.
func (fs FS) Pipe(pid, fd int) uint64 { return fs.inode(pid, strconv.Itoa(fd), "pipe:[") }

// inode parses a descriptor's link, such as "pipe:[123]". It returns 0 for a link of another kind.
func (fs FS) inode(pid int, fd, kind string) uint64 {
	target, _ := os.Readlink(fs.path(pid, "fd/"+fd))
	inode, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(target, kind), "]"), 10, 64)
	return inode
}

// LastPID returns the pid that the kernel assigned last, to a process or a thread, or 0 if
// that cannot be read. Comparing two results is a cheap way to tell whether anything has
// forked.
func (fs FS) LastPID() int {
	var buf [128]byte
	line, _ := readInto(string(fs)+"/loadavg", buf[:0])
	line = bytes.TrimSpace(line)
	pid, _ := strconv.Atoi(string(line[bytes.LastIndexByte(line, ' ')+1:]))
	return pid
}
