package jobs

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"bulkhead/agent/internal/guard"
	"bulkhead/agent/internal/procs"
)

// linger is how long a process may outlive its command without becoming a
// job. The `tee` in `make > >(tee log)` needs a moment to finish.
const linger = 100 * time.Millisecond

// Job is a command and every process that descends from it.
type Job struct {
	ID      string
	Line    string
	Started time.Time

	runner   *Runner
	serial   int
	script   bool
	untraced bool
	pace     bool
	confined bool
	held     bool // it was ranked for the kernel before it could fork
	timeout  time.Duration
	streams  streams
	log      *log

	profile   bool // it runs the login profile, so what it leaves running is the user's
	listeners []Listener
	announced chan struct{} // of an untraced job; closed when the observers know of it

	listed bool // guarded by runner.mu
	tree   tree

	empty chan struct{} // closed when no process is left
	stuck chan struct{} // closed when SIGKILL has been tried in vain
	done  chan struct{} // closed when result is final
	kills sync.Once

	mu     sync.Mutex
	reason Ender // why the agent is ending it
	watch  *guard.Watch
	result Result
	cursor int64
}

// exit is how a job's first process ended.
type exit struct {
	known  bool
	status syscall.WaitStatus
	peak   int64
}

// attend sees a foreground command through to the exit of its first process.
func (j *Job) attend(ctx context.Context) Result {
	disarm := j.arm(ctx)
	first := j.awaitLeader()
	disarm()
	for !j.poll(linger) && j.endReason() == "" {
		if !j.tree.unconfirmed.Load() {
			return j.leaveRunning(ctx, first)
		}
	}
	j.awaitEmpty()
	result := j.account(first)
	if size, _ := j.log.growth(); size > LogHead {
		j.List()
	}
	result.Notices = j.emitEnded(result)
	kept := result
	kept.Advice, kept.Notices = "", nil // they are given once
	j.retire(kept)
	return result
}

// leaveRunning answers for a command and carries on with what it left behind.
func (j *Job) leaveRunning(ctx context.Context, first exit) Result {
	result := j.account(first)
	for _, p := range j.runner.takeCensus(linger)[j] {
		result.Leftover = append(result.Leftover, Describe(p))
	}
	if j.script {
		j.Seen(result.Stdout.Size() + result.Stderr.Size())
	}
	j.List()
	j.startWatch()
	// Observers can be slow, so the guard is back first. What a program leaves
	// behind, as a git hook may, is observed from here on.
	if !j.script && !j.profile {
		j.announce(context.WithoutCancel(ctx), true)
	}
	result.Notices = j.emit(Detached, result)
	go func() {
		j.awaitEmpty()
		j.finish(j.account(first))
	}()
	return result
}

func (j *Job) attendInBackground() {
	disarm := j.arm(context.Background())
	first := j.awaitLeader()
	j.awaitEmpty()
	disarm()
	j.finish(j.account(first))
}

func (j *Job) attendOrphan() {
	j.startWatch()
	if !j.profile {
		j.announce(j.runner.life, true)
	}
	close(j.announced)
	j.emit(Detached, Result{Job: j})
	j.awaitEmpty()
	j.finish(j.account(exit{}))
}

// arm ends the job at its timeout, or when ctx is done.
func (j *Job) arm(ctx context.Context) (disarm func()) {
	stop := context.AfterFunc(ctx, func() { j.end(Cancelled) })
	if j.timeout == 0 {
		return func() { stop() }
	}
	timer := time.AfterFunc(j.timeout, func() { j.end(Timeout) })
	return func() { stop(); timer.Stop() }
}

// awaitLeader waits on a goroutine of its own, since a process in
// uninterruptible I/O survives SIGKILL and its caller must still be answered.
func (j *Job) awaitLeader() exit {
	exited := make(chan exit, 1)
	go func() {
		awaitExit(j.tree.leader)
		exited <- j.runner.reapLeader(j)
	}()
	select {
	case first := <-exited:
		return first
	case <-j.stuck:
		return exit{}
	}
}

// peakOf reads the largest resident size among the processes that were waited
// for. A child starts with its parent's high-water mark, so up to the agent's
// own size the figure says nothing, and the pages touched stand in for it.
func peakOf(usage *syscall.Rusage) int64 {
	var own syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &own) == nil && usage.Maxrss <= own.Maxrss {
		return min(usage.Maxrss<<10, (usage.Minflt+usage.Majflt)*int64(os.Getpagesize()))
	}
	return usage.Maxrss << 10
}

// account closes the books on what has run so far.
func (j *Job) account(first exit) Result {
	result := Result{ExitCode: -1, EndedBy: Exit, Duration: time.Since(j.Started), Peak: first.peak, Confined: j.confined, Job: j}
	result.Stdout, result.Stderr = j.streams.collect(j.log)
	switch {
	case first.known && first.status.Signaled():
		result.ExitCode, result.Signal, result.EndedBy = 128+int(first.status.Signal()), first.status.Signal(), Signal
	case first.known:
		result.ExitCode = first.status.ExitStatus()
	}
	reason := j.endReason()
	if reason != "" {
		result.EndedBy = reason
	}
	advice := []string{j.finishWatch(&result, reason), j.Explain(j.complaints(result))}
	if reason == ProcessLimit {
		advice = append(advice, fmt.Sprintf("It was ended for having more than %d processes at once. Look for a loop or a recursion that forks, or run fewer in parallel.", j.runner.MaxProcesses()))
	}
	if isClosed(j.stuck) {
		advice = append(advice, "A process survived SIGKILL: it is stuck in the kernel, or belongs to another user.")
	}
	result.Advice = strings.Join(slices.DeleteFunc(advice, func(s string) bool { return s == "" }), " ")
	return result
}

// complaints is the output in which a denial could show. That of a successful
// `grep "Permission denied"` is not.
func (j *Job) complaints(result Result) string {
	const notExecutable = 126
	if result.ExitCode == notExecutable {
		return ""
	}
	if result.ExitCode > 0 || strings.Contains(j.Line, "2>&1") {
		return result.Stdout.String() + "\n" + result.Stderr.String()
	}
	return result.Stderr.String()
}

// Explain returns advice if the sandbox seems to have caused an error in some
// of the job's output, or "".
func (j *Job) Explain(output string) string {
	if !j.confined {
		return ""
	}
	return j.runner.opts.Sandbox.Explain(output)
}

func (j *Job) finish(result Result) {
	result.Notices = j.emitEnded(result)
	j.retire(result)
}

// emitEnded first lets the observers learn of any untraced process. It may be
// this job's, and must not go unobserved for a moment.
func (j *Job) emitEnded(result Result) (notices []string) {
	for _, orphan := range j.runner.Untraced(time.Time{}) {
		<-orphan.announced
	}
	return j.emit(Ended, result)
}

func (j *Job) retire(result Result) {
	j.streams.close()
	result.Stdout, result.Stderr = Excerpt{}, Excerpt{} // the log has them
	j.mu.Lock()
	j.result = result
	j.mu.Unlock()
	j.runner.retire(j)
}

// mark is the job's value of the marker variable.
func (j *Job) mark() string { return j.runner.name + "/" + j.ID }

// Describe names a process for a reader: its pid and the start of its command line.
func Describe(p procs.Process) string {
	line := p.Name
	if args, _ := procs.System.Args(p.PID); len(args) > 0 {
		line = strings.Join(args, " ")
	}
	return fmt.Sprintf("%d %.80s", p.PID, line)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
