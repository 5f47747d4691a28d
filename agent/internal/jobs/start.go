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

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/guard"
	"bulkhead/agent/internal/login"
)

// launch is everything that starting a process takes.
type launch struct {
	Command
	env        []string
	line       string
	pace       bool
	script     bool // a user's shell command: it is logged and observed
	background bool
	urgent     bool // it does not wait for memory
}

// start is the one place where the agent makes a process.
func (r *Runner) start(ctx context.Context, l launch) (*Job, error) {
	program, err := lookPath(l.env, l.Args[0])
	if err != nil {
		return nil, err
	}
	if r.opts.Guard != nil && !l.urgent {
		if err := r.opts.Guard.Admit(ctx, l.line); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	j := r.newJob(l.line)
	j.listed = l.background
	r.mu.Unlock()
	j.script, j.pace, j.timeout, j.profile = l.script, l.pace, l.Timeout, l.urgent

	if j.script {
		j.announce(ctx, l.background)
	}
	if err := r.spawn(ctx, j, program, l); err != nil {
		j.emit(NotStarted, Result{Job: j})
		return nil, err
	}
	j.startWatch()
	j.streams.run(l.Stdin, l.background)
	r.rouse()
	return j, nil
}

func (r *Runner) spawn(ctx context.Context, j *Job, program string, l launch) error {
	r.births.RLock()
	defer r.births.RUnlock()
	if err := cmp.Or(ctx.Err(), r.life.Err()); err != nil {
		return notStarted(err)
	}
	r.takeOwnerLock()
	files, err := j.streams.open(j, l)
	if err != nil {
		return startError(program, l.Dir, err)
	}
	defer closeAll(files[:])

	// The editor's socket would let a command open terminals outside the sandbox.
	env := login.Overlay(l.env, append([]string{"BULKHEAD_TOKEN", "VSCODE_IPC_HOOK_CLI", "PWD", marker + "=" + j.mark()}, l.Env...)...)
	if filepath.IsAbs(l.Dir) {
		env = append(env, "PWD="+l.Dir)
	}
	attr := &syscall.ProcAttr{
		Dir: l.Dir, Env: env, Sys: &syscall.SysProcAttr{Setsid: true, Ptrace: !l.Solitary && !r.cannotHold.Load()},
		Files: []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])},
	}
	args := append([]string{filepath.Base(l.Args[0])}, l.Args[1:]...)
	var forkErr error
	err = r.opts.Sandbox.Do(func(confined bool) {
		j.confined = confined
		r.census.forking.Store(true)
		defer r.census.forking.Store(false)
		j.Started = time.Now()
		var pid int
		if pid, forkErr = r.fork(program, args, attr); forkErr == nil {
			j.held = attr.Sys.Ptrace
			r.register(j, pid)
		}
	})
	if forkErr != nil {
		err = startError(program, l.Dir, forkErr)
	}
	if err != nil {
		j.streams.close()
	} else if !j.held {
		rankFirst(j.tree.leader)
	}
	return err
}

func (r *Runner) register(j *Job, pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	j.tree.leader, j.tree.led = pid, true
	j.tree.grouped.Store(true)
	r.live = append(r.live, j)
	r.sentry.jobs.Store(j, nil)
	r.census.taken = time.Time{}
}

// fork starts a process that is the kernel's first choice when memory runs out,
// and that gives way to the guard.
//
// Children inherit that rank, so it must be set before the process can have
// any. Tracing holds the process at its first instruction for that long. One
// that is not traced is ranked by the caller, and again by each census.
func (r *Runner) fork(program string, args []string, attr *syscall.ProcAttr) (int, error) {
	pid, err := syscall.ForkExec(program, args, attr)
	if attr.Sys.Ptrace && (errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EACCES)) {
		attr.Sys.Ptrace = false
		if pid, err = syscall.ForkExec(program, args, attr); err == nil {
			r.cannotHold.Store(true)
		}
	}
	if err != nil {
		return 0, err
	}
	if !attr.Sys.Ptrace {
		guard.DemoteGroup(pid)
		return pid, nil
	}
	// This thread is confined and may not write to /proc; a new goroutine may.
	ranked := make(chan bool, 1)
	rank := func() { ranked <- rankFirst(pid) }
	go rank()
	waitID(pid, unix.WSTOPPED|unix.WEXITED)
	if !<-ranked { // until exec is complete, the file belongs to root
		go rank()
		<-ranked
	}
	guard.DemoteGroup(pid)
	_ = unix.PtraceDetach(pid) // fails only if the process has been killed
	return pid, nil
}

func rankFirst(pid int) bool {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	_, err = unix.Write(fd, []byte("1000"))
	return errors.Join(err, unix.Close(fd)) == nil
}

func startError(program, dir string, err error) error {
	if info, statErr := os.Stat(cmp.Or(dir, ".")); statErr != nil || !info.IsDir() || unix.Access(cmp.Or(dir, "."), unix.X_OK) != nil {
		return fault.New(StartFailed, "%s is not a directory that can be entered", dir).Next("Choose another working directory.")
	}
	failed := fault.New(StartFailed, "%s did not start: %w", program, err)
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENOMEM), errors.Is(err, unix.EMFILE):
		return failed.Next("The container is at a limit. End a job with job_stop and try again.")
	case errors.Is(err, unix.E2BIG):
		return failed.Next("Pass fewer or shorter arguments.")
	case errors.Is(err, unix.EINVAL):
		return failed.Next("Remove the NUL character from the arguments.")
	default:
		return failed.Next("Check that it is a program that this user can run.")
	}
}
