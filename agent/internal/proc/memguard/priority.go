package memguard

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// The guard must get a processor while workers keep them all busy, and may not
// raise its own priority. These are the two things that it may do.

// niceness is how far below the guard commands run. As an equal of eight busy
// workers on two processors, the guard took ten times as long over a look,
// and at 5 it still lost to forty workers one time in two.
const niceness = 10

// DemoteGroup lowers the priority of a process that this thread has just
// started in a group of its own, and of any that it has started since.
func DemoteGroup(leader int) { demote(unix.PRIO_PGRP, leader) }

// DemoteThisThread lowers the priority of a locked thread for good, and so of
// the processes that it will start.
func DemoteThisThread() { demote(unix.PRIO_PROCESS, 0) }

func demote(which, who int) {
	// The system call gives 20 less the nice value.
	if own, err := unix.Getpriority(unix.PRIO_PROCESS, 0); err == nil {
		_ = unix.Setpriority(which, who, 20-own+niceness) // the guard works without it
	}
}

// preferThisThread asks for a short time slice, which since Linux 6.12
// lets a waking thread go ahead of busy ones. Older kernels ignore it. The
// thread ends with the goroutine.
func preferThisThread() {
	runtime.LockOSThread()
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Runtime, attr.Flags = uint64(500*time.Microsecond), unix.SCHED_FLAG_RESET_ON_FORK
		_ = unix.SchedSetAttr(0, attr, 0) // the guard works without it
	}
}
