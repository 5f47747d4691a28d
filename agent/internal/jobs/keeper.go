package jobs

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/procs"
)

const (
	// tick is how often the keeper checks for zombies and runaway forking while
	// something runs. With nothing running it sleeps.
	tick = 50 * time.Millisecond

	// stale is the age at which a census is repeated without any sign of need.
	stale = time.Second
)

func (r *Runner) rouse() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// keep is the keeper: it takes a census whenever one may be due.
func (r *Runner) keep() {
	// Only a container's first process gets orphans while it runs no job.
	orphaned := make(chan os.Signal, 1)
	if r.opts.Subreaper && r.self == 1 {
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
		r.standWatch()
	}
}

// standWatch returns when nothing runs. A slow patrol does not hold up the sentry.
func (r *Runner) standWatch() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	verdict := make(chan bool, 1)
	var sent time.Time
	for busy, out := true, false; busy; {
		select {
		case <-ticker.C:
			forked := r.sentry.check(r.MaxProcesses())
			if out {
				continue
			}
			// A patrol wakes another thread, so a quiet job gets fewer.
			if _, zombie := children(); forked || zombie || time.Since(sent) > stale/4 {
				out, sent = true, time.Now()
				r.tasks.Go(func() { verdict <- r.patrol(zombie) })
			}
		case busy = <-verdict:
			out = false
		case <-r.life.Done():
			return
		}
	}
}

// patrol reports whether there is reason to come again.
func (r *Runner) patrol(zombie bool) bool {
	r.mu.Lock()
	c := &r.census
	forks := procs.System.LastPID() - c.lastPID // negative when pids wrap around
	busy := len(r.live) > 0 || c.owed
	due := zombie && r.opts.Subreaper ||
		busy && (c.owed || forks < 0 || c.largest+forks > r.MaxProcesses() || time.Since(c.taken) > stale)
	r.mu.Unlock()
	if due {
		r.takeCensus(0)
	}
	return busy
}
