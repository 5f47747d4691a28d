package jobs

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/login"
	"bulkhead/agent/internal/procs"
)

// noteInherited remembers the children that the agent was born with, as after
// `server & exec bulkhead serve`. They are not its to end.
func (r *Runner) noteInherited() {
	if some, _ := children(); some {
		for _, child := range r.ownChildren(procs.System.Tree()) {
			r.census.inherited = append(r.census.inherited, child.ID)
		}
	}
}

// ownChildren lists the agent's children, if orphans can be among them.
func (r *Runner) ownChildren(view procs.Tree) []procs.Process {
	if !r.opts.Subreaper {
		return nil
	}
	self, err := procs.System.Read(r.self)
	if err != nil {
		return nil
	}
	return view.Children(self)
}

func (r *Runner) hasNewChild(known []procs.Process) bool {
	return slices.ContainsFunc(r.ownChildren(procs.System.Tree()), func(child procs.Process) bool {
		return !contains(known, child.ID)
	})
}

func contains(processes []procs.Process, id procs.ID) bool {
	return slices.ContainsFunc(processes, func(p procs.Process) bool { return p.ID == id })
}

// sortOrphans reaps the orphans that have ended and gives each of the others
// to a job. It needs r.mu.
func (r *Runner) sortOrphans(children []procs.Process) map[*Job][]procs.Process {
	maps.DeleteFunc(r.census.inExec, func(id procs.ID, _ time.Time) bool { return !contains(children, id) })
	orphans := map[*Job][]procs.Process{}
	for _, child := range children {
		leads := func(j *Job) bool { return j.tree.led && j.tree.leader == child.PID }
		if child.Session == r.session || slices.ContainsFunc(r.live, leads) {
			continue
		}
		// No command can register while r.mu is held, so this is read late enough.
		newborn := r.census.forking.Load()
		if child.Ended() {
			if newborn && child.Session == child.PID {
				r.census.owed = true
			} else {
				_, _ = unix.Wait4(child.PID, nil, unix.WNOHANG, nil)
			}
			continue
		}
		j := r.trace(child)
		switch {
		case j != nil:
		case newborn || r.mayBeInExec(child):
			r.census.owed = true
			continue
		case r.self == 1 || slices.Contains(r.census.inherited, child.ID):
			continue // a container's first process inherits everybody's orphans
		default:
			j = r.adopt(child)
		}
		orphans[j] = append(orphans[j], child)
	}
	return orphans
}

// trace finds an orphan's job by the cheapest sign that it still carries: it
// is in the job's session, was seen in its tree, has its marker or writes to
// its pipes.
func (r *Runner) trace(orphan procs.Process) *Job {
	find := func(match func(*Job) bool) *Job {
		for _, j := range r.live {
			if !isClosed(j.empty) && match(j) {
				return j
			}
		}
		return nil
	}
	if j := find(func(j *Job) bool {
		return j.tree.leader == orphan.Session || contains(j.tree.members, orphan.ID)
	}); j != nil {
		return j
	}
	env, _ := procs.System.Environ(orphan.PID)
	mark := login.Lookup(env, marker)
	if j := find(func(j *Job) bool { return j.mark() == mark }); j != nil {
		return j
	}
	pipes := procs.System.Pipes(orphan.PID)
	return find(func(j *Job) bool {
		return slices.ContainsFunc(j.streams.outputs, func(o *output) bool { return slices.Contains(pipes, o.inode) })
	})
}

// execPatience is how long an orphan that cannot be traced is tried again.
const execPatience = 10 * time.Millisecond

// mayBeInExec reports whether an orphan should be looked at again later, since a
// process in the middle of exec shows no environment. Waiting for it here would
// hold up the memory guard, which needs r.mu for each sample.
func (r *Runner) mayBeInExec(orphan procs.Process) bool {
	since, seen := r.census.inExec[orphan.ID]
	if !seen {
		r.census.inExec[orphan.ID] = time.Now()
	}
	return !seen || time.Since(since) < execPatience
}

// Untraced returns the running jobs that were adopted since a time, any of
// which may come from a command that started then.
func (r *Runner) Untraced(since time.Time) []*Job {
	return slices.DeleteFunc(r.Running(), func(j *Job) bool { return !j.untraced || j.Started.Before(since) })
}

// adopt makes a job of an orphan that bears no sign of its command, so that it
// is listed, guarded and ended like any other.
func (r *Runner) adopt(orphan procs.Process) *Job {
	j := r.newJob("untraced process " + Describe(orphan))
	j.Started, j.listed, j.untraced, j.tree.leader = time.Now(), true, true, orphan.Session
	j.announced = make(chan struct{})
	j.profile = !slices.ContainsFunc(r.live, func(other *Job) bool { return !other.profile })
	r.live = append(r.live, j)
	go j.attendOrphan()
	r.rouse()
	return j
}
