package jobs

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/procfs"
)

const (
	// Grace is how long a command has between SIGTERM and SIGKILL, to remove
	// its lock files and close its ports.
	Grace = 2 * time.Second

	// killTimeout is for how long SIGKILL is repeated before giving up.
	killTimeout = 10 * time.Second
)

// Stop ends all of the job's processes. Done tells when they are gone.
func (j *Job) Stop() { j.terminate(Cancelled) }

func (j *Job) endReason() EndReason {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.reason
}

// setEndReason records why the job is being ended. It reports false if the job
// already has a reason, or has ended by itself.
func (j *Job) setEndReason(reason EndReason) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.reason != "" || isClosed(j.empty) {
		return false
	}
	j.reason = reason
	return true
}

// terminate sends SIGTERM, and kills what is left after Grace. It does not block.
func (j *Job) terminate(reason EndReason) {
	if !j.setEndReason(reason) {
		return
	}
	go func() {
		// The timer comes first, since a command can make a snapshot very slow.
		overdue := time.AfterFunc(Grace, func() { j.kill(reason) })
		if watch := j.guardWatch(); watch != nil {
			watch.StopPacing()
		}
		j.signal(unix.SIGTERM, unix.SIGCONT) // A stopped process would not act on SIGTERM alone.
		if j.pollEmpty(Grace) {
			overdue.Stop()
		}
	}()
}

// kill sends SIGKILL until every process is gone. It does not block.
func (j *Job) kill(reason EndReason) {
	j.setEndReason(reason)
	j.signalGroup(unix.SIGKILL)
	j.killOnce.Do(func() {
		go func() {
			for deadline := time.Now().Add(killTimeout); time.Now().Before(deadline); {
				if j.signal(unix.SIGKILL); j.pollEmpty(monitorTick) {
					return
				}
			}
			close(j.unkillable)
		}()
	})
}

func (j *Job) signalGroup(sig syscall.Signal) {
	if j.tree.ownsGroup.Load() {
		_ = unix.Kill(-j.tree.leader, sig) // The group may just have emptied.
	}
}

// signal reaches each of the job's processes. It signals whole process groups,
// because a process cannot escape that by forking. Each of these groups is in a
// session that the command made, so it holds nobody else. Only a command with
// Inherited streams shares its group, and is signalled one process at a time.
func (j *Job) signal(signals ...syscall.Signal) {
	members := j.runner.processes(0)[j]
	for _, sig := range signals {
		reached := map[int]bool{j.tree.leader: j.tree.ownsGroup.Load()}
		j.signalGroup(sig)
		for _, member := range members {
			if j.inherited() {
				_ = procfs.Signal(member.ID, sig) // It may have gone, or be root's.
			} else if !reached[member.Group] {
				// Reading the member again proves that the group's number has not been reused.
				if p, err := procfs.System.Reread(member.ID); err == nil && p.Group > 1 && !reached[p.Group] {
					reached[p.Group] = true
					_ = unix.Kill(-p.Group, sig)
				}
			}
		}
	}
}

// pollEmpty takes snapshots until the job's processes are all gone, and reports
// whether that happened within the limit.
func (j *Job) pollEmpty(limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !isClosed(j.empty); pause = min(2*pause, monitorTick) {
		if time.Now().After(deadline) {
			return false
		}
		j.runner.processes(pause / 2)
		select {
		case <-j.empty:
		case <-time.After(pause):
		}
	}
	return true
}

// awaitEmpty blocks until every process has exited or proved unkillable.
func (j *Job) awaitEmpty() {
	select {
	case <-j.empty:
	case <-j.unkillable:
	}
}
