package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"bulkhead/agent/internal/app/statedir"
	"bulkhead/internal/fault"
)

// Stop ends the daemon and its commands, and returns once they are gone. It
// reports whether there was one.
func Stop(dir statedir.Dir) (bool, error) {
	if !Running(dir) {
		return false, nil
	}
	startLock := flock.New(dir.Join(startLockFile))
	if err := startLock.Lock(); err != nil {
		return true, err
	}
	defer startLock.Close()
	content, err := os.ReadFile(dir.Join(daemonLockFile))
	if err != nil {
		return true, err
	}
	pid, err := strconv.Atoi(string(bytes.TrimSpace(content)))
	if err != nil || pid <= 1 {
		return true, fmt.Errorf("%s holds no process id", dir.Join(daemonLockFile))
	}
	// FindProcess holds a pidfd. If the lock is still held after that, the pid has not been
	// reused.
	supervisor, err := os.FindProcess(pid)
	if err == nil && Running(dir) {
		err = supervisor.Signal(syscall.SIGTERM)
	}
	for deadline := time.Now().Add(2 * stopGrace); Running(dir); time.Sleep(5 * time.Millisecond) {
		if err == nil && time.Now().After(deadline) {
			err = errors.New("it does not respond")
		}
		if err != nil {
			return true, fault.New(fault.Internal, "cannot stop the daemon: %w", err).Next("Kill process %d.", pid)
		}
	}
	return true, dir.DaemonMode().RemoveUnlessSetByPerson()
}
