package memguard

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/memguard/policy"
)

// The guard must get a processor while workers keep them all busy, but it has no privilege to
// raise its own priority. So while memory is at risk it lowers the commands' priority, which it
// cannot raise again, and it asks for a short time slice for itself.

// niceness is added to the nice value of commands. At the same priority as eight busy workers
// on two processors, the guard took ten times as long to take a sample. With a niceness of 5,
// forty workers still outran it half of the time.
const niceness = 10

// DemoteGroup lowers the priority of a process that this thread has just
// started in a group of its own, and of any that it has started since.
func DemoteGroup(leader int) { demote(unix.PRIO_PGRP, leader) }

// DemoteThisThread permanently lowers the priority of the calling thread, which must be
// locked. Processes that the thread starts inherit that priority.
func DemoteThisThread() { demote(unix.PRIO_PROCESS, 0) }

func demote(which, who int) {
	// The raw system call returns 20 minus the nice value.
	own, err := unix.Getpriority(unix.PRIO_PROCESS, os.Getpid())
	if theirs, _ := unix.Getpriority(which, who); err == nil && theirs > own-niceness {
		_ = unix.Setpriority(which, who, 20-own+niceness) // The guard still works if this fails.
	}
}

// demoteRunning lowers the priority of a command that started with the usual one. Each thread has its own.
func (g *Guard) demoteRunning(w *Watch, c policy.Command) {
	for _, p := range c.Processes {
		if w.command.Sizing.Demote || w.demoted[p.ID] {
			continue
		}
		w.demoted[p.ID] = true
		threads, _ := os.ReadDir(g.procPath(p.PID, "task")) // It may have exited.
		for _, thread := range threads {
			if id, err := strconv.Atoi(thread.Name()); err == nil {
				demote(unix.PRIO_PROCESS, id)
			}
		}
	}
}

func (g *Guard) procPath(pid int, name string) string {
	return filepath.Join(string(g.proc), strconv.Itoa(pid), name)
}

// requestShortTimeSlice asks for a short time slice, which since Linux 6.12
// lets a waking thread go ahead of busy ones. Older kernels ignore it. The
// thread ends with the goroutine.
func requestShortTimeSlice() {
	runtime.LockOSThread()
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
		attr.Runtime, attr.Flags = uint64(500*time.Microsecond), unix.SCHED_FLAG_RESET_ON_FORK
		_ = unix.SchedSetAttr(0, attr, 0) // The guard still works if this fails.
	}
}
