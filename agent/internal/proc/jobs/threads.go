package jobs

import (
	"errors"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// A container's pids limit counts threads, and the Go runtime dies when it
// cannot make one. Commands can use that limit up, so the agent creates the
// threads that it may need beforehand, and uses none to wait for a child.

// spareThreads covers goroutines that are blocked in system calls.
const spareThreads = 16

// reserveThreads leaves the runtime with idle threads, which it never gives
// back. It takes at most a third of the limit.
func reserveThreads(limit int) {
	n := min(runtime.GOMAXPROCS(0)+spareThreads, limit/3)
	var pinned sync.WaitGroup
	pinned.Add(n)
	for range n {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			pinned.Done()
			pinned.Wait()
		}()
	}
	pinned.Wait()
}

// awaitExit returns when a child has exited, and leaves it to be reaped. Before
// Linux 5.10 there is no non-blocking pidfd, and the wait does block a thread.
func awaitExit(pid int) {
	if fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK); err == nil {
		pidfd := os.NewFile(uintptr(fd), "pidfd")
		defer pidfd.Close()
		raw, err := pidfd.SyscallConn()
		if err == nil && raw.Read(func(uintptr) bool { return waitID(pid, unix.WEXITED|unix.WNOHANG) }) == nil {
			return
		}
	}
	waitID(pid, unix.WEXITED)
}

// waitID waits until a child is in one of the given states, and leaves it
// there. With WNOHANG, it reports false if there is more to wait for.
func waitID(pid, states int) bool {
	for {
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_PID, pid, &info, states|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return err != nil || info.Signo != 0
		}
	}
}
