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

// Sockets returns the inodes of the sockets that a process has open.
func (fs FS) Sockets(pid int) []uint64 { return fs.inodes(pid, "socket:[") }

// inodes finds nothing in a process that has ended or that hides its files.
func (fs FS) inodes(pid int, kind string) []uint64 {
	fds, _ := names(fs.path(pid, "fd"))
	var found []uint64
	for _, fd := range fds {
		target, _ := os.Readlink(fs.path(pid, "fd/"+fd))
		if number, ok := strings.CutPrefix(target, kind); ok {
			if inode, err := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64); err == nil {
				found = append(found, inode)
			}
		}
	}
	return found
}

// LastPID returns the pid that the kernel gave out last, to a process or a
// thread, or 0 if it does not say. It is a cheap sign of how much has forked.
func (fs FS) LastPID() int {
	var buf [128]byte
	line, _ := readInto(string(fs)+"/loadavg", buf[:0])
	line = bytes.TrimSpace(line)
	pid, _ := strconv.Atoi(string(line[bytes.LastIndexByte(line, ' ')+1:]))
	return pid
}
