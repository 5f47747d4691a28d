// Package daemon keeps one agent running in the background, as the workspace's
// user, and lets commands talk to it.
//
// Start takes the lock and binds the sockets, so that it can report a failure
// itself, and hands them to a detached supervisor. The supervisor keeps them
// open while it runs and reruns the worker, which is the agent proper; a client
// that connects between two workers just waits.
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

// The hidden subcommands that must lead to Supervise and Inherit.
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
	lockFile   = "daemon.lock" // locked while a supervisor lives, and holds its pid
	startLock  = "start.lock"  // serialises Start and Stop
	socketFile = "daemon.sock"
	logFile    = "daemon.log"
	tokenFile  = "token"
)

// TokenFile holds the generated token, which also guards the socket.
func TokenFile(dir statedir.Dir) mcpserver.TokenFile { return mcpserver.TokenFile(dir.Join(tokenFile)) }

// The descriptors that pass from Start to the supervisor and on to the worker.
const (
	socketFD = 3 + iota
	httpFD
	lockFD // the supervisor's only
)

// Running reports whether a supervisor holds the lock. Root may ask it of a
// directory that another user controls.
func Running(dir statedir.Dir) bool {
	file, err := os.OpenFile(dir.Join(lockFile), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}

// lock waits for a lock that lasts until the file's last descriptor closes, in
// whichever process that is.
func lock(path string) (*os.File, error) {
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

// atSocket calls use with an address for the socket. The address goes through
// an open descriptor, because one is limited to 107 bytes and a path is not.
func atSocket[T any](dir statedir.Dir, use func(*net.UnixAddr) (T, error)) (T, error) {
	held, err := os.Open(string(dir))
	if err != nil {
		var none T
		return none, err
	}
	defer held.Close()
	return use(&net.UnixAddr{Net: "unix", Name: "/proc/self/fd/" + strconv.Itoa(int(held.Fd())) + "/" + socketFile})
}
