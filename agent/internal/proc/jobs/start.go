package jobs

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/loginenv"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/agent/internal/proc/screen"
	"bulkhead/internal/fault"
)

// process holds the arguments of one fork and exec.
type process struct {
	path string
	args []string
	attr syscall.ProcAttr
	// demote starts it at a lower priority than the guard's.
	demote bool
}

// start takes a command through each protection in turn, and starts it.
func (r *Runner) start(ctx context.Context, c Command, env []string) (*Job, error) {
	if r.opts.Guard != nil && !c.profile {
		if err := r.opts.Guard.Admit(ctx, c.line()); err != nil {
			return nil, err
		}
	}
	c = r.Sized(c, env)
	p, err := r.resolve(c, env)
	if err != nil {
		return nil, err
	}
	p.demote = c.sizing.Demote
	r.mu.Lock()
	j := r.newJob(c)
	r.mu.Unlock()
	if c.isScript() {
		r.reserveThreads.Do(func() { reserveThreads(r.opts.PidsLimit) })
		j.announce(ctx, c.Background)
	}
	if err := j.spawn(ctx, p); err != nil {
		j.closeStreams()
		j.emit(NotStarted, Result{Job: j})
		return nil, err
	}
	j.startGuard()
	j.streams.start(c.Stdin, c.Background)
	r.wakeMonitor()
	return j, nil
}

// resolve finds the command's program, and works out its arguments and environment.
func (r *Runner) resolve(c Command, env []string) (p process, err error) {
	if c.Streams == Inherited {
		return resolveInherited(c, loginenv.Overlay(env, c.Env...))
	}
	if c.isScript() {
		p.path, err = ShellIn(env)
		if c.Caller.Shell != "" {
			p.path, err = lookPath(env, c.Caller.Shell)
		}
		p.args = []string{filepath.Base(p.path), "-c", "--", c.shellLine()}
		if c.Streams != Forwarded {
			env = loginenv.Overlay(env, noPagerOrEditor...)
		}
	} else {
		p.path, err = lookPath(env, c.Args[0])
		p.args = append([]string{filepath.Base(c.Args[0])}, c.Args[1:]...)
	}
	if c.Streams == Terminal {
		env = loginenv.Overlay(env, "TERM="+screen.Name, "COLUMNS", "LINES")
	}
	// The editor's socket would let a command open terminals outside the sandbox.
	env = loginenv.Overlay(env, append([]string{"BULKHEAD_TOKEN", "VSCODE_IPC_HOOK_CLI", "PWD", jobVariable}, c.Env...)...)
	if filepath.IsAbs(c.Dir) {
		env = append(env, "PWD="+c.Dir)
	}
	p.attr = syscall.ProcAttr{Dir: c.Dir, Env: env, Sys: &syscall.SysProcAttr{
		Setsid: true, Setctty: c.Streams == Terminal, Ptrace: !c.SkipPtraceHold && !r.cannotPtrace.Load(),
	}}
	return p, err
}

// shellLine is the shell's argument. A shell that starts with a terminal on
// stdin makes it its controlling terminal, and what it leaves running is then
// killed by SIGHUP. So with TerminalInput, the shell moves it there afterwards.
func (c Command) shellLine() string {
	line := cmp.Or(c.Wrapper, c.Script)
	if c.Streams == TerminalInput {
		return "exec <&4 4<&-; " + line
	}
	return line
}

// spawn connects the streams, and forks in the sandbox.
func (j *Job) spawn(ctx context.Context, p process) error {
	r, fork := j.runner, j.runner.fork
	r.spawning.RLock()
	defer r.spawning.RUnlock()
	if err := cmp.Or(ctx.Err(), r.life.Err()); err != nil {
		return notStarted(err)
	}
	if j.inherited() {
		fork = j.forkInherited
	} else {
		r.takeOwnerLock()
		child, err := j.openStreams()
		defer child.close()
		if err != nil {
			return startError(p, err)
		}
		p.attr.Files = child.descriptors(j.command.File)
		p.attr.Env = append(p.attr.Env, jobVariable+"="+j.tag())
	}
	var forkErr error
	err := j.sandbox().Do(func(confined bool) {
		r.forking.Store(true)
		defer r.forking.Store(false)
		defer j.command.sizing.NarrowThisThread(r.pid + j.serial)()
		j.confined, j.Started = confined, time.Now()
		var pid int
		if pid, forkErr = fork(p); forkErr == nil {
			j.inheritsOOMScore = p.attr.Sys.Ptrace || j.inherited()
			r.register(j, pid)
		}
	})
	if err = cmp.Or(err, forkErr); err == nil && !j.inheritsOOMScore {
		raiseOOMScore(j.tree.leader)
	}
	return err
}

func (j *Job) sandbox() *sandbox.Sandbox {
	if j.command.MayInstall {
		return j.runner.installSandbox
	}
	return j.runner.opts.Sandbox
}

func (r *Runner) register(j *Job, pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	j.tree.leader, j.tree.leaderUnreaped = pid, true
	j.tree.ownsGroup.Store(!j.inherited())
	r.live = append(r.live, j)
	r.forkLimiter.jobs.Store(j, nil)
	r.snapshot.taken = time.Time{}
}

// fork starts a process, and makes it the kernel's first choice to kill when memory runs out.
//
// Children inherit the OOM score, so it must be set before the process can have
// any. ptrace holds the process at its first instruction until then. Without
// ptrace the caller sets the score, and each snapshot sets it on the descendants.
func (r *Runner) fork(p process) (int, error) {
	sys := p.attr.Sys
	pid, err := syscall.ForkExec(p.path, p.args, &p.attr)
	if sys.Ptrace && (errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EACCES)) {
		sys.Ptrace = false
		if pid, err = syscall.ForkExec(p.path, p.args, &p.attr); err == nil {
			r.cannotPtrace.Store(true)
		}
	}
	if err != nil {
		return 0, startError(p, err)
	}
	if p.demote {
		memguard.DemoteGroup(pid)
	}
	if !sys.Ptrace {
		return pid, nil
	}
	// This thread is in the sandbox and may not write to /proc, but a new goroutine may.
	raised := make(chan bool, 1)
	raise := func() { raised <- raiseOOMScore(pid) }
	go raise()
	waitID(pid, unix.WSTOPPED|unix.WEXITED)
	if !<-raised { // Until exec is complete, the file belongs to root.
		go raise()
		<-raised
	}
	_ = unix.PtraceDetach(pid) // It fails only if the process has been killed.
	return pid, nil
}

func raiseOOMScore(pid int) bool {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	_, err = unix.Write(fd, []byte("1000"))
	return errors.Join(err, unix.Close(fd)) == nil
}

func notStarted(cause error) error {
	return fault.New(fault.Cancelled, "the command was not started: %w", cause).Next("Run it again if it is still wanted.")
}

func startError(p process, err error) error {
	dir := cmp.Or(p.attr.Dir, ".")
	if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() || unix.Access(dir, unix.X_OK) != nil {
		return fault.New(StartFailed, "%s is not a directory that can be entered", dir).Next("Choose another working directory.")
	}
	failed := fault.New(StartFailed, "%s did not start: %w", p.path, err)
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENOMEM), errors.Is(err, unix.EMFILE):
		return failed.Next("The container is at a limit. End a job with %s and try again.", StopJob)
	case errors.Is(err, errNoTerminal):
		return failed.Next("Ask the user to check that the container has /dev/ptmx and /dev/pts.")
	case errors.Is(err, unix.E2BIG):
		return failed.Next("Pass fewer or shorter arguments.")
	case errors.Is(err, unix.EINVAL):
		return failed.Next("Remove the NUL character from the arguments.")
	default:
		return failed.Next("Check that it is a program that this user can run.")
	}
}
