// Package jobs starts commands and follows each until its last process has ended.
//
// Runner.Run is the only way to start a command. Its options choose the
// streams, and the Runner's options choose the protections: the sandbox, the
// memory guard, and observers such as undo. Output is bounded in memory and on
// disk however much a command prints. A timeout or a stop ends the whole process
// tree. Whatever a command leaves running becomes a job that can be listed, read
// and stopped.
//
// The agent's own helper processes, such as the daemon's worker, are not
// commands and use os/exec. They stay in the agent's session, and this package
// never lists, signals or reaps a process there.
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

	"bulkhead/agent/internal/fs/lockfile"
	"bulkhead/agent/internal/fs/secrets"
	"bulkhead/agent/internal/proc/loginenv"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/internal/fault"
)

// The codes of this package's faults.
const (
	NoProgram   fault.Code = "PROGRAM_NOT_FOUND"
	NotRunnable fault.Code = "NOT_RUNNABLE"
	StartFailed fault.Code = "START_FAILED"
	TooManyJobs fault.Code = "TOO_MANY_JOBS"
	InputClosed fault.Code = "INPUT_CLOSED"
	InputFull   fault.Code = "INPUT_FULL"
)

// The operations that this package's faults suggest.
const (
	ReadJobs     fault.Term = "the job reader"
	StopJob      fault.Term = "a stop"
	WriteFile    fault.Term = "a file write"
	WithTerminal fault.Term = "a terminal"
)

const (
	// processCap is how many processes one command may have at once.
	processCap = 1024
	// MaxBackground is how many jobs may run at once.
	MaxBackground = 32
	// KeptJobs is how many ended jobs can still be read.
	KeptJobs = 32
)

// Options say what every command of a Runner runs under. All are optional.
type Options struct {
	Sandbox *sandbox.Sandbox
	Guard   *memguard.Guard
	// Dir is a private directory for the ends of long logs and the owner lock.
	Dir string

	// Subreaper makes this process inherit its commands' orphans. Without it,
	// a process that outlives its parent may be lost. Only one Runner in a
	// process may set it.
	Subreaper bool

	// Login gives commands the user's login environment. It starts from the
	// variables that loginenv.Save has put in the file SavedEnv, if there is one.
	Login    bool
	SavedEnv string

	// AdjustEnv, if set, makes the last changes to each command's environment.
	AdjustEnv func(env []string) []string

	// Variables withholds secret variables from commands, and Masker masks secrets in what scripts print.
	Variables *secrets.Variables
	Masker    *secrets.Masker
	// Names are for the terms in advice.
	Names fault.Names

	// PidsLimit is the container's limit on processes and threads, if it has one.
	PidsLimit int

	Log *slog.Logger
}

// Runner starts commands and keeps their jobs. It is safe for concurrent use.
type Runner struct {
	opts Options
	// name is random, and tells this runner's processes from another's.
	name         string
	pid, session int
	observers    []Observer
	env          *loginenv.Environment
	// installSandbox is the sandbox of commands with MayInstall.
	installSandbox *sandbox.Sandbox

	reserveThreads, callerCachesOnce, lockOnce sync.Once
	ownerLock                                  *lockfile.File

	forkLimiter  forkLimiter
	starting     atomic.Int64 // background jobs that are not listed yet
	forking      atomic.Bool  // a child may exist that no job has registered yet
	cannotPtrace atomic.Bool

	life  context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	wake  chan struct{} // wakes the monitor

	// spawning is read-locked from before a fork until its job is registered,
	// so that Close misses no command.
	spawning sync.RWMutex

	mu       sync.Mutex
	serial   int
	live     []*Job
	ended    []*Job // oldest first
	snapshot processSnapshot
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
	r := &Runner{opts: opts, name: rand.Text()[:12], pid: os.Getpid(), wake: make(chan struct{}, 1)}
	r.session, _ = unix.Getsid(0) // It cannot fail for the calling process.
	r.life, r.stop = context.WithCancel(context.Background())
	r.installSandbox = opts.Sandbox.ForInstallers()
	r.env = r.newEnvironment()
	r.snapshot.firstSeen = map[procfs.ID]time.Time{}
	r.snapshot.inherited = r.ownChildren(procfs.System.Tree())
	r.tasks.Go(r.monitor)
	r.tasks.Go(r.killAbandoned)
	r.tasks.Go(r.findEnvironment)
	return r, nil
}

// MaxProcesses is the number of processes at which a command is ended. It
// leaves half of the container's limit to everything else.
func (r *Runner) MaxProcesses() int {
	if r.opts.PidsLimit == 0 {
		return processCap
	}
	return min(processCap, max(1, r.opts.PidsLimit/2))
}

// Close ends every job and waits for it.
func (r *Runner) Close() {
	r.spawning.Lock()
	r.stop()
	r.spawning.Unlock()
	// A dying job may leave an orphan, which then becomes a job too.
	for range 3 {
		live := r.Running()
		for _, j := range live {
			j.Stop()
		}
		for _, j := range live {
			<-j.done
		}
	}
	r.tasks.Wait()
	for _, j := range r.Jobs() {
		j.log.close()
	}
	r.ownerLock.Remove()
	r.env.Close()
	r.opts.Sandbox.Close()
	r.installSandbox.Close()
}

// Jobs lists the listed jobs, running or ended, oldest first.
func (r *Runner) Jobs() []*Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	listed := slices.DeleteFunc(slices.Concat(r.ended, r.live), func(j *Job) bool { return !j.listed })
	slices.SortFunc(listed, func(a, b *Job) int { return cmp.Compare(a.serial, b.serial) })
	return listed
}

// Job finds a listed job by its id.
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
		return nil, unknown.Next("There are no jobs; they end when the agent stops. Run the command again if it is still wanted.")
	}
	return nil, unknown.Next("The jobs are %s. Only the newest %d that have ended are kept.", strings.Join(known, ", "), KeptJobs)
}

// Running lists every command that runs, listed or not, oldest first.
func (r *Runner) Running() []*Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.live)
}

// newJob makes a job and gives it an id. The id includes part of the runner's name, so that one
// from before a restart does not stop another job. The caller holds r.mu.
func (r *Runner) newJob(c Command) *Job {
	r.serial++
	return &Job{
		ID: fmt.Sprintf("job-%d-%s", r.serial, strings.ToLower(r.name[:3])), Line: c.line(),
		runner: r, serial: r.serial, command: c, listed: c.Background, log: newLog(r.opts.Dir),
		empty: make(chan struct{}), unkillable: make(chan struct{}), done: make(chan struct{}), exited: make(chan struct{}),
	}
}

// remove takes a job that has ended off the live list, and keeps it if it is listed.
func (r *Runner) remove(j *Job) {
	r.mu.Lock()
	r.live = slices.DeleteFunc(r.live, func(other *Job) bool { return other == j })
	idle := len(r.live) == 0
	r.forkLimiter.jobs.Delete(j)
	if j.listed {
		r.keepEnded(j)
	}
	close(j.done)
	r.mu.Unlock()
	if idle {
		r.opts.Sandbox.Idle()
		r.installSandbox.Idle()
	}
}

// keepEnded needs r.mu.
func (r *Runner) keepEnded(j *Job) {
	r.ended = append(r.ended, j)
	if len(r.ended) > KeptJobs {
		r.ended[0].log.close()
		r.ended = slices.Delete(r.ended, 0, 1)
	}
}
