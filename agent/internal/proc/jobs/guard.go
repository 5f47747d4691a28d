package jobs

import "bulkhead/agent/internal/proc/memguard"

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
	watch := g.Watch(memguard.Command{
		Name: name, Line: j.Line, Pace: !j.command.NoPace,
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
