package jobs

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/procfs"
)

// A job counts as waiting for input when a process has been blocked on its
// terminal, with no output, for one of these times.
const (
	// shortQuiet is for a process that waits for nothing else.
	shortQuiet = 100 * time.Millisecond
	// promptQuiet is for one that shows a prompt. It outlasts a frame of a spinner.
	promptQuiet = 500 * time.Millisecond
	longQuiet   = 1500 * time.Millisecond
)

// Interactive reports whether the job's streams are Terminal or TerminalInput.
func (j *Job) Interactive() bool { return j.command.interactive() }

// waitOrDetach is wait for an interactive command. If the command waits for
// input, its Wait runs out or ctx is done, it goes on as a job.
func (j *Job) waitOrDetach(ctx context.Context) Result {
	if j.command.Progress != nil {
		defer j.reportProgress()()
	}
	go func() {
		disarm := j.arm(context.Background())
		j.exit = j.awaitLeader()
		disarm()
		close(j.exited)
	}()
	waiting, cancel := context.WithTimeout(ctx, j.command.Wait)
	defer cancel()
	j.awaitInputWait(waiting, j.exited, func() bool { return false })
	if isClosed(j.exited) {
		j.exitSeen.Store(true)
		return j.settle(ctx, j.exit)
	}
	j.List()
	result, _ := j.Result()
	result.Job = j
	result.Notices = j.detach(result)
	go func() {
		<-j.exited
		j.awaitEmpty()
		j.finish(j.exit)
	}()
	return result
}

// ExitCode returns the exit code of an interactive job's first process, if that
// has exited. Processes that it started may still be running.
func (j *Job) ExitCode() (code int, exited bool) {
	if !isClosed(j.exited) {
		return 0, false
	}
	return j.exit.code(), true
}

// Await returns when an interactive job's command exits, begins to wait for
// input or ctx is done. With orOutput, unread output ends the wait too. Once a wait
// has seen the exit, the next one waits for what the command has left running.
func (j *Job) Await(ctx context.Context, orOutput bool) {
	end := j.exited
	if j.exitSeen.Load() {
		end = j.done
	}
	j.awaitInputWait(ctx, end, func() bool { return orOutput && j.transcript.hasUnread() })
	if isClosed(j.exited) {
		j.exitSeen.Store(true)
		if j.pollEmpty(linger) {
			<-j.done
		}
	}
}

// WaitsForInput reports whether the last wait found the job waiting for input,
// and it has had no input and given no output since.
func (j *Job) WaitsForInput() bool {
	found := j.foundWaiting.Load()
	return found != nil && !found.Before(j.transcript.lastActivity()) && !isClosed(j.exited)
}

// awaitInputWait returns when the job begins to wait for input, end is closed,
// ctx is done or enough returns true. A job that is already known to be waiting
// does not end it, so a caller can wait for one that only seems to be.
func (j *Job) awaitInputWait(ctx context.Context, end <-chan struct{}, enough func() bool) {
	var watch inputWatch
	// The first moments always pass, so that a prompt is reported with its output.
	for began := time.Now(); time.Since(began) < 2*shortQuiet || !enough(); {
		quiet := min(time.Since(j.transcript.lastActivity()), time.Since(began))
		select {
		case <-time.After(min(max(quiet/4, monitorTick/2), 3*monitorTick)):
		case <-end:
			return
		case <-ctx.Done():
			return
		}
		now, active := time.Now(), j.transcript.lastActivity()
		if now.Sub(active) < monitorTick/2 {
			continue
		}
		state := j.inputState()
		if !state.blocked {
			j.foundWaiting.Store(nil)
		}
		if watch.waiting(state, active, now) && !j.WaitsForInput() {
			j.foundWaiting.Store(&now)
			return
		}
	}
}

// inputWatch decides from a series of looks whether a job is waiting for input.
type inputWatch struct {
	since time.Time // when the job was first seen blocked, or zero
	cpu   time.Duration
}

// waiting takes the next look, and the time of the last input or output.
func (w *inputWatch) waiting(state inputState, active, now time.Time) bool {
	const idleCPU = 50 * time.Millisecond // Timers make an idle program use a little.
	switch {
	case !state.blocked:
		w.since = time.Time{}
		return false
	case w.since.IsZero() || active.After(w.since) || !state.nothingElse && state.cpu-w.cpu > idleCPU:
		w.since, w.cpu = now, state.cpu
	}
	quiet := now.Sub(w.since)
	return quiet >= longQuiet || state.prompt && quiet >= promptQuiet || state.nothingElse && quiet >= shortQuiet
}

// inputState is one look at what a job's processes are blocked on.
type inputState struct {
	// blocked means that a process waits to read from the job's terminal.
	blocked bool
	// nothingElse means that it has one thread, and waits for no other descriptor.
	nothingElse bool
	// prompt means that the output ends in an unfinished line.
	prompt bool
	// cpu is the processor time that the job's live processes have used.
	cpu time.Duration
}

func (j *Job) inputState() (state inputState) {
	controllingTerminal := unix.Mkdev(5, 0) // This is /dev/tty.
	for _, p := range j.runner.processes(monitorTick / 4)[j] {
		state.cpu += p.CPU
		fds := procfs.System.AwaitedInputs(p.PID)
		if slices.ContainsFunc(fds, func(fd int) bool {
			device := procfs.System.Device(p.PID, fd)
			return device == j.streams.terminal.device || device == controllingTerminal && p.Session == j.tree.leader
		}) {
			state.blocked = true
			state.nothingElse = state.nothingElse || len(fds) == 1 && p.Threads == 1
		}
	}
	state.prompt = state.blocked && j.transcript.showsPrompt()
	return state
}
