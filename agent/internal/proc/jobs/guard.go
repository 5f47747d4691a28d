package jobs

import (
	"slices"

	"bulkhead/agent/internal/proc/memguard"
)

// Sized returns the command with the variables and limits that the guard gives it, for a caller
// that must know its whole environment. Run does this for any other. shellVariables are those that
// the command's Wrapper will set.
func (r *Runner) Sized(c Command, env []string, shellVariables ...string) Command {
	if c.sizing != nil {
		return c
	}
	c.sizing = &memguard.Sizing{}
	if g := r.opts.Guard; g != nil {
		// Bulkhead's own programs, such as git, have no pool.
		*c.sizing = g.Size(memguard.SizeRequest{
			Line: c.line(), Env: env, ShellVariables: shellVariables, Pace: !c.NoPace && (c.isScript() || c.Streams == Inherited),
		})
		c.Env = slices.Concat(c.sizing.Env, c.Env)
	}
	return c
}

// startGuard puts the job's processes under the memory guard, if there is one.
func (j *Job) startGuard() {
	g := j.runner.opts.Guard
	if g == nil {
		return
	}
	name := j.ID
	if j.inherited() {
		name = j.command.Args[0] // Nobody is told the id of such a job.
	}
	var sizing memguard.Sizing
	if j.command.sizing != nil { // An untraced process has none.
		sizing = *j.command.sizing
	}
	watch := g.Watch(memguard.Command{
		Name: name, Line: j.Line, Pace: !j.command.NoPace, Sizing: sizing,
		Processes: j.Processes,
		End:       func() { j.kill(MemoryGuard) },
	})
	j.mu.Lock()
	defer j.mu.Unlock()
	j.watch = watch
}

func (j *Job) guardWatch() *memguard.Watch {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.watch
}

// finishGuard adds what the guard saw to the result, and returns its advice.
func (j *Job) finishGuard(result *Result, reason EndReason) string {
	j.mu.Lock()
	watch := j.watch
	j.watch = nil
	j.mu.Unlock()
	if watch == nil {
		return ""
	}
	report := watch.Finish(memguard.Exit{
		Code:   max(result.ExitCode, 0),
		Killed: reason != "" && reason != MemoryGuard,
		MaxRSS: result.Peak,
	})
	result.Peak, result.Paused = report.Peak, report.Paused
	if report.EndedBy != "" && reason == "" {
		result.EndedBy = EndReason(report.EndedBy)
	}
	return report.Advice
}
