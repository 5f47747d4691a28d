// Package jobs starts every child process of the agent, and answers for it
// until the last of its descendants has ended.
//
// A command runs in a session of its own, under the sandbox and the memory
// guard. Its output is bounded in memory and on disk however much it prints.
// A timeout or a stop ends its whole tree, and what it leaves running when it
// exits lives on as a job that can be listed, read and stopped.
//
// Children in the agent's own session are never listed, signalled or reaped,
// so os/exec remains safe to use beside this package.
package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/guard"
	"bulkhead/agent/internal/lockfile"
	"bulkhead/agent/internal/login"
	"bulkhead/agent/internal/procs"
	"bulkhead/agent/internal/sandbox"
)

// Codes of the faults that this package returns.
const (
	NoProgram   fault.Code = "PROGRAM_NOT_FOUND"
	StartFailed fault.Code = "START_FAILED"
	TooManyJobs fault.Code = "TOO_MANY_JOBS"
	InputClosed fault.Code = "INPUT_CLOSED"
	InputFull   fault.Code = "INPUT_FULL"
)

// Limits.
const (
	processCap    = 1024 // of one command
	MaxBackground = 32   // jobs that run at once
	KeptJobs      = 32   // ended jobs whose output can still be read
)

// Options say what commands run under. Only Dir is required.
type Options struct {
	Sandbox *sandbox.Sandbox
	Guard   *guard.Guard
	Dir     string // private to the agent; holds the logs

	// Subreaper makes the process inherit its commands' orphans. Without it,
	// a process that outlives its parent may be lost from sight. Only one
	// Runner in a process may set it.
	Subreaper bool

	// Login gives commands the user's login environment. It starts from the
	// variables that login.Save has put in the file SavedEnv, if there is one.
	Login    bool
	SavedEnv string

	// AdjustEnv, if set, has the last word on each command's environment.
	AdjustEnv func(env []string) []string

	// PidsLimit is the container's limit on processes and threads, if it has one.
	PidsLimit int

	Log *slog.Logger
}

// Runner starts commands and keeps their jobs. It is safe for concurrent use.
type Runner struct {
	opts      Options
	name      string // tells this runner's markers from another's
	self      int
	session   int
	observers []Observer
	env       *login.Environment
	reserve   sync.Once

	ownerLock     *lockfile.File
	ownerLockOnce sync.Once

	sentry     sentry
	starting   atomic.Int64 // background jobs that are not yet listed
	cannotHold atomic.Bool  // ptrace is forbidden here

	life  context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	wake  chan struct{} // tells the keeper that a job has started

	// births is read-locked from before a fork until its job is registered, so
	// that Close misses no command.
	births sync.RWMutex

	mu     sync.Mutex
	serial int
	live   []*Job
	ended  []*Job // oldest first
	census census
}

// New returns a Runner, which must be closed.
func New(opts Options) (*Runner, error) {
	opts.Log = cmp.Or(opts.Log, slog.Default())
	if opts.Sandbox == nil {
		opts.Sandbox = sandbox.New(sandbox.Policy{Mode: sandbox.Off})
	}
	if opts.Subreaper {
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
			return nil, fault.New(StartFailed, "the kernel will not hand the agent its commands' orphans: %w", err).
				Next("Allow prctl in the container's seccomp profile.")
		}
	}
	r := &Runner{opts: opts, name: rand.Text()[:12], self: os.Getpid(), wake: make(chan struct{}, 1)}
	r.session, _ = unix.Getsid(0)
	r.life, r.stop = context.WithCancel(context.Background())
	r.env = r.newEnvironment()
	r.census.inExec = map[procs.ID]time.Time{}
	r.noteInherited()
	r.tasks.Go(r.keep)
	r.tasks.Go(r.killAbandoned)
	r.tasks.Go(r.findEnvironment)
	return r, nil
}

// MaxProcesses is the number of processes at which a command is ended. It
// leaves room under the container's limit, which everybody else shares.
func (r *Runner) MaxProcesses() int {
	if r.opts.PidsLimit == 0 {
		return processCap
	}
	return min(processCap, max(1, r.opts.PidsLimit/2))
}

// Close ends every job and waits for it.
func (r *Runner) Close() {
	r.births.Lock()
	r.stop()
	r.births.Unlock()
	// A dying job may leave an orphan that only the next census finds.
	for range 3 {
		r.takeCensus(0)
		live := r.Running()
		for _, j := range live {
			j.end(Cancelled)
		}
		for _, j := range live {
			<-j.done
		}
		if len(live) == 0 {
			break
		}
	}
	r.tasks.Wait()
	for _, j := range r.Jobs() {
		j.log.close()
	}
	r.ownerLock.Remove()
	r.env.Close()
	r.opts.Sandbox.Close()
}

// Jobs lists, oldest first, the jobs that run and the ended ones that are kept.
func (r *Runner) Jobs() []*Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	listed := slices.DeleteFunc(slices.Concat(r.ended, r.live), func(j *Job) bool { return !j.listed })
	slices.SortFunc(listed, func(a, b *Job) int { return cmp.Compare(a.serial, b.serial) })
	return listed
}

// Job finds a job by its id.
func (r *Runner) Job(id string) (*Job, error) {
	var known []string
	for _, j := range r.Jobs() {
		if j.ID == id {
			return j, nil
		}
		known = append(known, j.ID)
	}
	unknown := fault.New(fault.NotFound, "there is no job %.40q", id)
	if len(known) == 0 {
		return nil, unknown.Next("There are no jobs; they end when the agent stops. Start one with shell_exec and background: true.")
	}
	return nil, unknown.Next("The jobs are %s. Only the newest %d that have ended are kept.", strings.Join(known, ", "), KeptJobs)
}

// Running lists the jobs that run, oldest first, foreground commands included.
func (r *Runner) Running() []*Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.live)
}

// newJob needs r.mu. An id carries a little of the runner's name, so that one
// remembered from before a restart does not stop somebody else's job.
func (r *Runner) newJob(line string) *Job {
	r.serial++
	return &Job{
		ID: fmt.Sprintf("job-%d-%s", r.serial, strings.ToLower(r.name[:3])), Line: line,
		runner: r, serial: r.serial, log: newLog(r.opts.Dir),
		empty: make(chan struct{}), stuck: make(chan struct{}), done: make(chan struct{}),
	}
}

// retire takes a job off the live list and keeps it if it is listed.
func (r *Runner) retire(j *Job) {
	r.mu.Lock()
	r.live = slices.DeleteFunc(r.live, func(other *Job) bool { return other == j })
	idle := len(r.live) == 0
	r.sentry.jobs.Delete(j)
	if j.listed {
		r.remember(j)
	}
	close(j.done)
	r.mu.Unlock()
	if idle {
		r.opts.Sandbox.Idle()
	}
}

// remember needs r.mu.
func (r *Runner) remember(j *Job) {
	r.ended = append(r.ended, j)
	if len(r.ended) > KeptJobs {
		r.ended[0].log.close()
		r.ended = slices.Delete(r.ended, 0, 1)
	}
}
