package jobs

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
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

// tree is what is known of a job's processes. It is guarded by Runner.mu, but
// for leader, which never changes.
type tree struct {
	leader  int             // the first process; also the number of its group and session
	led     bool            // the first process has not been reaped
	grouped atomic.Bool     // its group has never been seen empty, so the number is still the job's
	members []procs.Process // alive at the last census
}

// census is the latest look at who belongs to which job.
type census struct {
	forking atomic.Bool // a child may exist that is not yet registered

	taken     time.Time
	members   map[*Job][]procs.Process
	largest   int  // processes in one job
	lastPID   int  // the newest pid then
	owed      bool // it left a child undecided
	inherited []procs.ID
}

// takeCensus returns each job's live processes as of no longer than maxAge
// ago. On the way it reaps zombies, traces orphans and enforces the process cap.
func (r *Runner) takeCensus(maxAge time.Duration) map[*Job][]procs.Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &r.census
	if time.Since(c.taken) < maxAge {
		return c.members
	}
	c.lastPID, c.largest, c.owed = procs.System.LastPID(), 0, false
	c.members = make(map[*Job][]procs.Process, len(r.live))
	view := procs.System.Tree()
	orphans := r.sortOrphans(view)
	for _, j := range r.live {
		if !isClosed(j.empty) {
			r.count(j, view, orphans[j])
		}
	}
	c.taken = time.Now()
	return c.members
}

func (r *Runner) count(j *Job, view procs.Tree, heads []procs.Process) {
	if j.tree.led {
		if leader, err := procs.System.Read(j.tree.leader); err == nil {
			heads = append(heads, leader)
		}
	}
	family := view.Family(heads...)
	// A look at /proc is not atomic: it loses a process whose parent dies meanwhile.
	found := make(map[procs.ID]bool, len(family))
	for _, p := range family {
		found[p.ID] = true
	}
	var lost []procs.Process
	for _, known := range j.tree.members {
		if !found[known.ID] {
			if p, err := procs.System.Reread(known.ID); err == nil {
				lost = append(lost, p)
			}
		}
	}
	if len(lost) > 0 {
		family = view.Family(append(heads, lost...)...)
	}

	r.census.largest = max(r.census.largest, len(family))
	if len(family) > r.MaxProcesses() { // zombies count, since they hold pids too
		j.kill(ProcessLimit)
	}
	family = slices.DeleteFunc(family, procs.Process.Ended)
	if !j.held {
		for _, p := range family {
			rankFirst(p.PID)
		}
	}
	j.tree.members = family
	if len(family) > 0 {
		r.census.members[j] = family
	}
	if j.tree.led {
		return
	}
	// Without a subreaper, zombies that nobody collects could keep the group for ever.
	if j.tree.grouped.Load() && (unix.Kill(-j.tree.leader, 0) != nil || !r.opts.Subreaper && len(family) == 0) {
		j.tree.grouped.Store(false)
	}
	if len(family) == 0 && !j.tree.grouped.Load() {
		close(j.empty)
	}
}

// reapLeader collects a first process that has exited. Most commands leave
// nothing behind, and two cheap signs prove that without a census.
func (r *Runner) reapLeader(j *Job) exit {
	r.mu.Lock()
	defer r.mu.Unlock()
	var first exit
	var usage syscall.Rusage
	pid, _ := syscall.Wait4(j.tree.leader, &first.status, syscall.WNOHANG, &usage)
	first.known, first.peak = pid == j.tree.leader, peakOf(&usage)
	j.tree.led, r.census.taken = false, time.Time{}
	if some, _ := children(); r.opts.Subreaper && !some || procs.System.LastPID() == j.tree.leader {
		j.tree.grouped.Store(false)
		close(j.empty)
	}
	return first
}

// children reports whether the agent has any child, and any that has exited.
func children() (some, zombie bool) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return !errors.Is(err, unix.ECHILD), info.Signo != 0
}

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
	for busy, out := true, false; busy; {
		select {
		case <-ticker.C:
			r.sentry.check(r.MaxProcesses())
			if !out {
				out = true
				r.tasks.Go(func() { verdict <- r.patrol() })
			}
		case busy = <-verdict:
			out = false
		case <-r.life.Done():
			return
		}
	}
}

// patrol reports whether there is reason to come again.
func (r *Runner) patrol() bool {
	_, zombie := children()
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
