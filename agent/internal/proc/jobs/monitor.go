package jobs

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/procfs"
)

const (
	// monitorTick is how often the monitor checks for zombies and runaway
	// forking while something runs.
	monitorTick = 50 * time.Millisecond

	// maxSnapshotAge is when a snapshot is repeated although nothing calls for it.
	maxSnapshotAge = time.Second
)

func (r *Runner) wakeMonitor() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// monitor keeps the process snapshot up to date while commands run, and sleeps
// while none does. It returns when the runner is closed.
func (r *Runner) monitor() {
	// Only a container's first process gets orphans while it runs no job.
	orphaned := make(chan os.Signal, 1)
	if r.opts.Subreaper && r.pid == 1 {
		signal.Notify(orphaned, unix.SIGCHLD)
		defer signal.Stop(orphaned)
	}
	for {
		select {
		case <-r.wake:
		case <-orphaned:
		case <-r.life.Done():
			return
		}
		r.monitorUntilIdle()
	}
}

// monitorUntilIdle takes snapshots on another goroutine, so that a slow one
// does not hold up the fork limiter.
func (r *Runner) monitorUntilIdle() {
	ticker := time.NewTicker(monitorTick)
	defer ticker.Stop()
	stillBusy := make(chan bool, 1)
	var lastCheck time.Time
	for busy, checking := true, false; busy; {
		select {
		case <-ticker.C:
			forked := r.forkLimiter.check(r.MaxProcesses())
			if checking {
				continue
			}
			// A check wakes another thread, so a quiet job gets fewer of them.
			if _, hasZombie := childStates(); forked || hasZombie || time.Since(lastCheck) > maxSnapshotAge/4 {
				checking, lastCheck = true, time.Now()
				r.tasks.Go(func() { stillBusy <- r.snapshotIfDue(hasZombie) })
			}
		case busy = <-stillBusy:
			checking = false
		case <-r.life.Done():
			return
		}
	}
}

// snapshotIfDue takes a snapshot of the processes if it is time for one, and reports whether
// anything is left to monitor.
func (r *Runner) snapshotIfDue(hasZombie bool) (busy bool) {
	r.mu.Lock()
	s := &r.snapshot
	forks := procfs.System.LastPID() - s.lastPID // It is negative when pids wrap around.
	busy = len(r.live) > 0 || s.incomplete
	due := hasZombie && r.opts.Subreaper ||
		busy && (s.incomplete || forks < 0 || s.largest+forks > r.MaxProcesses() || time.Since(s.taken) > maxSnapshotAge)
	r.mu.Unlock()
	if due {
		r.processes(0)
	}
	return busy
}
