package jobs

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/loginenv"
	"bulkhead/agent/internal/proc/procfs"
)

// traceTimeout is for how long an orphan that cannot be traced is tried again,
// since a process in the middle of exec shows no environment.
const traceTimeout = 10 * time.Millisecond

// ownChildren lists the agent's children, if orphans can be among them.
func (r *Runner) ownChildren(tree procfs.Tree) []procfs.Process {
	if hasChild, _ := childStates(); !hasChild || !r.opts.Subreaper {
		return nil
	}
	self, err := procfs.System.Read(r.pid)
	if err != nil {
		return nil
	}
	return tree.Children(self)
}

func (r *Runner) hasNewChild(known []procfs.Process) bool {
	return slices.ContainsFunc(r.ownChildren(procfs.System.Tree()), func(child procfs.Process) bool {
		return !contains(known, child.ID)
	})
}

func contains(processes []procfs.Process, id procfs.ID) bool {
	return slices.ContainsFunc(processes, func(p procfs.Process) bool { return p.ID == id })
}

// assignOrphans reaps the orphans that have ended, and gives each of the others
// to a job. It needs r.mu, which the memory guard needs for each sample, so it
// never waits: what it cannot decide yet is left to the next snapshot.
func (r *Runner) assignOrphans(children []procfs.Process) map[*Job][]procfs.Process {
	s := &r.snapshot
	maps.DeleteFunc(s.firstSeen, func(id procfs.ID, _ time.Time) bool { return !contains(children, id) })
	orphans := map[*Job][]procfs.Process{}
	for _, child := range children {
		leads := func(j *Job) bool { return j.tree.leaderUnreaped && j.tree.leader == child.PID }
		isHelper := child.Session == r.session && r.findLive((*Job).inherited) == nil
		if isHelper || slices.ContainsFunc(r.live, leads) {
			continue
		}
		// No command can register while r.mu is held, so this is read late enough.
		mayBeLeader := r.forking.Load()
		if child.Ended() {
			if mayBeLeader && (child.Session == child.PID || child.Session == r.session) {
				s.incomplete = true
			} else {
				_, _ = unix.Wait4(child.PID, nil, unix.WNOHANG, nil)
			}
			continue
		}
		switch j := r.trace(child, mayBeLeader); {
		case j != nil:
			orphans[j] = append(orphans[j], child)
		case mayBeLeader || s.isRecent(child):
			s.incomplete = true
		case r.pid == 1 || contains(s.inherited, child.ID):
			// A container's first process inherits everybody's orphans.
		default:
			orphans[r.adopt(child)] = []procfs.Process{child}
		}
	}
	return orphans
}

// isRecent reports whether the orphan was first met less than traceTimeout ago.
func (s *processSnapshot) isRecent(orphan procfs.Process) bool {
	since, seen := s.firstSeen[orphan.ID]
	if !seen {
		s.firstSeen[orphan.ID] = time.Now()
	}
	return !seen || time.Since(since) < traceTimeout
}

// findLive returns the first matching job that may still have processes, or nil.
func (r *Runner) findLive(match func(*Job) bool) *Job {
	for _, j := range r.live {
		if !isClosed(j.empty) && match(j) {
			return j
		}
	}
	return nil
}

// trace finds an orphan's job. It tries the cheapest signs first: the orphan is
// in the job's session, was seen in its tree, has its variable, or holds its pipes.
func (r *Runner) trace(orphan procfs.Process, mayBeLeader bool) *Job {
	if j := r.findLive(func(j *Job) bool {
		return j.inherited() || j.tree.leader == orphan.Session || contains(j.tree.members, orphan.ID)
	}); j != nil {
		return j
	}
	env, _ := procfs.System.Environ(orphan.PID) // It may be unreadable.
	tag := loginenv.Lookup(env, jobVariable)
	if j := r.findLive(func(j *Job) bool { return j.tag() == tag }); j != nil {
		return j
	}
	if mayBeLeader { // Until its exec, a new command holds the pipes of every job.
		return nil
	}
	pipes := procfs.System.Pipes(orphan.PID)
	return r.findLive(func(j *Job) bool {
		return slices.ContainsFunc(j.streams.outputs, func(o *output) bool { return slices.Contains(pipes, o.inode) })
	})
}

// Untraced returns the running jobs that were adopted since a time. Any of them
// may come from a command that started then.
func (r *Runner) Untraced(since time.Time) []*Job {
	return slices.DeleteFunc(r.Running(), func(j *Job) bool { return j.announced == nil || j.Started.Before(since) })
}

// adopt makes a job of an orphan that shows no sign of its command, so that it
// is listed, guarded, observed and ended like any other. It needs r.mu.
func (r *Runner) adopt(orphan procfs.Process) *Job {
	onlyProfiles := !slices.ContainsFunc(r.live, func(j *Job) bool { return !j.command.profile })
	j := r.newJob(Command{Script: "untraced process " + describe(orphan), Background: true, NoPace: true, profile: onlyProfiles})
	j.Started, j.tree.leader, j.announced = time.Now(), orphan.Session, make(chan struct{})
	r.live = append(r.live, j)
	go func() {
		j.startGuard()
		if !j.command.profile {
			j.announce(r.life, true)
		}
		close(j.announced)
		j.detach(Result{Job: j})
		j.awaitEmpty()
		j.finish(leaderExit{})
	}()
	r.wakeMonitor()
	return j
}
