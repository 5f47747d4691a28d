// Package daemon keeps one agent running in the background, as the workspace's
// user, and lets commands talk to it.
//
// Start takes the lock and binds the sockets, so that it can report a failure itself, and
// passes them to a detached supervisor. The supervisor keeps them open and runs the worker,
// which is the agent itself, restarting it if it dies. A client that connects during a restart
// waits for the new worker.
package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/app/statedir"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// These are the names of the hidden subcommands that call Supervise and Inherit.
const (
	SuperviseCommand = "supervise"
	WorkerCommand    = "worker"
)

// The codes of this package's faults.
const (
	NotRunning  fault.Code = "NOT_RUNNING"
	CannotStart fault.Code = "CANNOT_START"
)

// The daemon's files in the state directory.
const (
	daemonLockFile = "daemon.lock" // It is locked while a supervisor lives, and holds the supervisor's pid.
	startLockFile  = "start.lock"  // It keeps Start and Stop from running at the same time.
	socketFile     = "daemon.sock"
	logFile        = "daemon.log"
	tokenFile      = "token"
)

// TokenFile holds the generated token, which also guards the socket.
func TokenFile(dir statedir.Dir) mcpserver.TokenFile { return mcpserver.TokenFile(dir.Join(tokenFile)) }

// The descriptors that pass from Start to the supervisor and on to the worker.
const (
	socketFD = 3 + iota
	httpFD
	lockFD // The worker does not inherit this one.
)

// Running reports whether a supervisor holds the lock. Root may call it on a directory that
// another user controls, so it follows no link and does not block on a FIFO.
func Running(dir statedir.Dir) bool {
	file, err := os.OpenFile(dir.Join(daemonLockFile), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}

// lockInheritable waits for the daemon's lock, which lasts until the last descriptor of the
// file is closed in any process. gofrs/flock cannot serve here: it does not expose its
// descriptor for the supervisor to inherit, and flock(2) has no way for Running to test a lock
// without taking it.
func lockInheritable(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLKW, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
	return file, nil
}

// withSocketAddress calls use with the address of the daemon's socket. A socket address is
// limited to 107 bytes, so this one names the directory by an open descriptor and not by its
// path.
func withSocketAddress[T any](dir statedir.Dir, use func(*net.UnixAddr) (T, error)) (T, error) {
	dirFile, err := os.Open(string(dir))
	if err != nil {
		var none T
		return none, err
	}
	defer dirFile.Close()
	return use(&net.UnixAddr{Net: "unix", Name: "/proc/self/fd/" + strconv.Itoa(int(dirFile.Fd())) + "/" + socketFile})
}
