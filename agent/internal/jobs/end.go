package jobs

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/procs"
)

const (
	// Grace is how long a command has between SIGTERM and SIGKILL, to remove
	// its lock files and close its ports.
	Grace = 2 * time.Second

	// killPatience is how long SIGKILL is repeated before giving up.
	killPatience = 10 * time.Second
)

// Stop ends the job's whole tree. Done tells when that is complete.
func (j *Job) Stop() { j.end(Cancelled) }

func (j *Job) endReason() Ender {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.reason
}

// blame records why the job is being ended, unless that is already known.
func (j *Job) blame(reason Ender) (first bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if first = j.reason == "" && !isClosed(j.empty); first {
		j.reason = reason
	}
	return first
}

// end asks the tree to exit, and kills what is left after Grace.
func (j *Job) end(reason Ender) {
	if !j.blame(reason) {
		return
	}
	go func() {
		// The rest waits for a census, which a command can make very slow.
		overdue := time.AfterFunc(Grace, func() { j.kill(reason) })
		j.releaseWatch()
		j.signal(unix.SIGTERM, unix.SIGCONT) // a stopped process would not act on the first
		if j.poll(Grace) {
			overdue.Stop()
		}
	}()
}

// kill ends the tree with no grace. It does not block.
func (j *Job) kill(reason Ender) {
	j.blame(reason)
	j.signalGroup(unix.SIGKILL)
	j.kills.Do(func() {
		go func() {
			for deadline := time.Now().Add(killPatience); time.Now().Before(deadline); {
				if j.signal(unix.SIGKILL); j.poll(tick) {
					return
				}
			}
			close(j.stuck)
		}()
	})
}

func (j *Job) signalGroup(sig syscall.Signal) {
	if j.tree.grouped.Load() {
		_ = unix.Kill(-j.tree.leader, sig)
	}
}

// signal goes by process group, because the kernel signals a group at once and
// a process cannot fork its way out of that. Every group that a member is in
// lies in a session that the command made, and so holds nobody else.
func (j *Job) signal(signals ...syscall.Signal) {
	members := j.runner.takeCensus(0)[j]
	for _, sig := range signals {
		reached := map[int]bool{j.tree.leader: j.tree.grouped.Load()}
		j.signalGroup(sig)
		for _, member := range members {
			if reached[member.Group] {
				continue
			}
			// Seeing the member again proves that the group's number is still its own.
			if p, err := procs.System.Reread(member.ID); err == nil && p.Group > 1 && !reached[p.Group] {
				reached[p.Group] = true
				_ = unix.Kill(-p.Group, sig)
			}
		}
	}
}

// poll reports whether the job's processes are all gone within the limit.
func (j *Job) poll(limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !isClosed(j.empty); pause = min(2*pause, tick) {
		if time.Now().After(deadline) {
			return false
		}
		j.runner.takeCensus(pause / 2)
		select {
		case <-j.empty:
		case <-time.After(pause):
		}
	}
	return true
}

// awaitEmpty leaves the looking to the keeper.
func (j *Job) awaitEmpty() {
	select {
	case <-j.empty:
	case <-j.stuck:
	}
}
