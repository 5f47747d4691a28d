package jobs

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/procfs"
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
	command  Command
	confined bool
	// inheritsOOMScore means that the first process had its score before it could fork.
	inheritsOOMScore bool

	streams   streams
	log       *log
	listeners []Listener
	detached  bool           // its caller has had an answer
	signals   chan os.Signal // those to pass on, with Inherited streams
	// announced is set only for an untraced process, and is closed once the observers know of it.
	announced chan struct{}

	// These are used only by an interactive job.
	transcript   transcript
	exit         leaderExit    // set before exited is closed
	exited       chan struct{} // closed when the first process has exited
	exitSeen     atomic.Bool   // whether a caller's wait has ended with that exit
	foundWaiting atomic.Pointer[time.Time]

	listed bool // guarded by runner.mu
	tree   processTree

	empty      chan struct{} // closed when no process is left
	unkillable chan struct{} // closed when a process has survived SIGKILL
	done       chan struct{} // closed when result is final
	killOnce   sync.Once

	mu     sync.Mutex
	reason EndReason // why the agent is ending it
	watch  *memguard.Watch
	result Result
	cursor int64
}

// leaderExit is how a job's first process ended.
type leaderExit struct {
	known  bool
	status syscall.WaitStatus
	peak   int64
}

// code is the exit code as a shell would give it, or -1 if it is not known.
func (e leaderExit) code() int {
	switch {
	case !e.known:
		return -1
	case e.status.Signaled():
		return 128 + int(e.status.Signal())
	}
	return e.status.ExitStatus()
}

// wait returns when the first process has exited, and the others have either
// followed it or become a job.
func (j *Job) wait(ctx context.Context) Result {
	if j.command.Progress != nil {
		defer j.reportProgress()()
	}
	disarm := j.arm(ctx)
	exit := j.awaitLeader()
	disarm()
	return j.settle(ctx, exit)
}

// settle gives the result of a command whose first process has exited.
func (j *Job) settle(ctx context.Context, exit leaderExit) Result {
	for !j.pollEmpty(linger) && j.endReason() == "" {
		if !j.tree.unconfirmed.Load() {
			return j.leaveRunning(ctx, exit)
		}
	}
	j.awaitEmpty()
	if size, _ := j.log.growth(); size > LogHead {
		j.List() // Its log has a file, which is closed when the job is dropped from the list.
	}
	return j.finish(exit)
}

// leaveRunning gives the command's result, and makes a job of the processes that are left.
func (j *Job) leaveRunning(ctx context.Context, exit leaderExit) Result {
	result := j.resultOf(exit)
	for _, p := range j.runner.processes(linger)[j] {
		result.Leftover = append(result.Leftover, describe(p))
	}
	j.List()
	j.startGuard() // Observers can be slow, so this comes first.
	switch {
	case j.Interactive():
	case j.command.isScript():
		j.SetCursor(result.Stdout.Size() + result.Stderr.Size())
	case !j.command.profile:
		j.announce(context.WithoutCancel(ctx), true)
	}
	result.Notices = j.detach(result)
	go func() {
		j.awaitEmpty()
		j.finish(exit)
	}()
	return result
}

func (j *Job) runInBackground() Result {
	result := Result{Job: j, Confined: j.confined}
	result.Notices = j.detach(result)
	go func() {
		disarm := j.arm(context.Background())
		exit := j.awaitLeader()
		j.awaitEmpty()
		disarm()
		j.finish(exit)
	}()
	return result
}

// detach tells the observers that the caller gets its answer while the job goes on.
func (j *Job) detach(result Result) (notices []string) {
	j.detached = true
	return j.emit(Detached, result)
}

// arm ends the job at its timeout, or when ctx is done.
func (j *Job) arm(ctx context.Context) (disarm func()) {
	stop := context.AfterFunc(ctx, j.Stop)
	if j.command.Timeout == 0 {
		return func() { stop() }
	}
	timer := time.AfterFunc(j.command.Timeout, func() { j.terminate(Timeout) })
	return func() { stop(); timer.Stop() }
}

// awaitLeader waits for the first process. It uses another goroutine, since a
// process in uninterruptible I/O survives SIGKILL and the caller still needs an answer.
func (j *Job) awaitLeader() leaderExit {
	exited := make(chan leaderExit, 1)
	go func() {
		awaitExit(j.tree.leader)
		exited <- j.runner.reapLeader(j)
	}()
	select {
	case exit := <-exited:
		return exit
	case <-j.unkillable:
		return leaderExit{}
	}
}

// finish ends the job's life, and returns its result.
func (j *Job) finish(exit leaderExit) Result {
	result := j.resultOf(exit)
	j.closeStreams()
	// An untraced process may be this job's, so the observers must know of it
	// before they hear that the job has ended.
	for _, orphan := range j.runner.Untraced(time.Time{}) {
		<-orphan.announced
	}
	result.Notices = j.emit(Ended, result)

	kept := result
	kept.Stdout, kept.Stderr = Excerpt{}, Excerpt{} // The log has them.
	if !j.detached {
		kept.Advice, kept.Notices = "", nil // The caller gets them now.
	}
	j.mu.Lock()
	j.result = kept
	j.mu.Unlock()
	j.runner.remove(j)
	return result
}

// tag is the value of jobVariable in the job's environment.
func (j *Job) tag() string { return j.runner.name + "/" + j.ID }

// describe names a process by its pid and the start of its command line.
func describe(p procfs.Process) string {
	line := p.Name
	if args, _ := procfs.System.Args(p.PID); len(args) > 0 {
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
