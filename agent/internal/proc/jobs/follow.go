package jobs

import (
	"context"
	"strings"
	"time"

	"bulkhead/agent/internal/proc/procfs"
)

// sharedSnapshot is how old a snapshot of the processes may be for it to be reused, so that a
// listing of several jobs takes only one.
const sharedSnapshot = 2 * time.Millisecond

// Processes returns the job's live processes. The caller must not change the list.
func (j *Job) Processes() []procfs.Process { return j.runner.processes(sharedSnapshot)[j] }

// Running reports whether any of the job's processes lives.
func (j *Job) Running() bool { return !isClosed(j.done) }

// Done is closed when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Result is how the job ended. While it runs, only Duration, Peak, Paused and
// Confined are set.
func (j *Job) Result() (result Result, ended bool) {
	ended = !j.Running()
	j.mu.Lock()
	result, watch := j.result, j.watch
	j.mu.Unlock()
	if ended {
		return result, true
	}
	result = Result{Duration: time.Since(j.Started), Confined: j.confined}
	if watch != nil {
		report := watch.Report()
		result.Peak, result.Paused = report.Peak, report.Paused
	}
	return result, false
}

// List makes a foreground command's job one that can be found by its id.
func (j *Job) List() {
	r := j.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if !j.listed && !j.Running() {
		r.keepEnded(j)
	}
	j.listed = true
}

// Listed reports whether the job can be found by its id.
func (j *Job) Listed() bool {
	j.runner.mu.Lock()
	defer j.runner.mu.Unlock()
	return j.listed
}

// Page returns up to limit bytes of output from a cursor, which counts from
// the end if it is negative.
func (j *Job) Page(cursor int64, limit int) Page { return j.log.read(cursor, limit, !j.Running()) }

// Cursor is where the job's reader has got to.
func (j *Job) Cursor() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.cursor
}

// SetCursor moves Cursor.
func (j *Job) SetCursor(cursor int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cursor = cursor
}

// AwaitOutput returns when there is output after the cursor (or any new output,
// for a negative one), the job has ended or ctx is done. It then gives the job a
// moment to end, so that its last output and its exit code usually come together.
func (j *Job) AwaitOutput(ctx context.Context, cursor int64) {
	if size, grown := j.log.growth(); cursor < 0 || size <= cursor {
		select {
		case <-grown:
		case <-j.done:
		case <-ctx.Done():
		}
	}
	select {
	case <-time.After(monitorTick):
	case <-j.done:
	case <-ctx.Done():
	}
}

// AwaitPort returns when the job listens on a TCP port, has ended or ctx is done.
func (j *Job) AwaitPort(ctx context.Context) {
	for len(procfs.System.Listening(j.Processes())) == 0 {
		select {
		case <-time.After(2 * monitorTick):
		case <-j.done:
			return
		case <-ctx.Done():
			return
		}
	}
}

// reportProgress calls the command's Progress every second until stop is called.
func (j *Job) reportProgress() (stop func()) {
	quit, finished := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(time.Second, func() {
		defer close(finished)
		for {
			text := strings.TrimSpace(j.Page(-200, 200).Text)
			j.command.Progress(time.Since(j.Started), text[strings.LastIndexAny(text, "\r\n")+1:])
			select {
			case <-time.After(time.Second):
			case <-quit:
				return
			}
		}
	})
	return func() {
		close(quit)
		if !timer.Stop() {
			<-finished
		}
	}
}
