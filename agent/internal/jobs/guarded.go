package jobs

import "bulkhead/agent/internal/guard"

func (j *Job) startWatch() {
	g := j.runner.opts.Guard
	if g == nil {
		return
	}
	watch := g.Watch(guard.Command{
		Name: j.ID, Line: j.Line, Pace: j.pace,
		Processes: j.Processes,
		End:       func() { j.kill(MemoryGuard) },
	})
	j.mu.Lock()
	defer j.mu.Unlock()
	j.watch = watch
}

func (j *Job) releaseWatch() {
	j.mu.Lock()
	watch := j.watch
	j.mu.Unlock()
	if watch != nil {
		watch.Release()
	}
}

// finishWatch adds what the guard saw to the result, and returns its advice.
func (j *Job) finishWatch(result *Result, reason Ender) string {
	j.mu.Lock()
	watch := j.watch
	j.watch = nil
	j.mu.Unlock()
	if watch == nil {
		return ""
	}
	report := watch.Finish(guard.Exit{
		Code:   max(result.ExitCode, 0),
		Killed: reason != "" && reason != MemoryGuard,
		MaxRSS: result.Peak,
	})
	result.Peak, result.Paused = report.Peak, report.Paused
	if report.EndedBy != "" && reason == "" {
		result.EndedBy = Ender(report.EndedBy)
	}
	return report.Advice
}
