package jobs

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/internal/fault"
)

// A command with Inherited streams has this process's terminal, environment and
// process group, so that Ctrl-C, Ctrl-Z and input reach it directly. Signals to
// this process are passed on to it. As in a shell, it has no cap on its
// processes, and what it leaves running is left alone. Every child of this
// process counts as the command's, so the process must run nothing else.

// signalGrace is how long nothing is paused after a signal that asks the command
// to end, since a paused process cannot act on it. A command that goes on, as a
// server does after SIGHUP, is paced again afterwards.
const signalGrace = time.Second

func (j *Job) inherited() bool { return j.command.Streams == Inherited }

// resolveInherited finds the program as the user's shell would.
func resolveInherited(c Command, env []string) (process, error) {
	path, err := exec.LookPath(c.Args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return process{}, inheritedStartError(c.Args[0], err)
	}
	// This process cannot catch SIGKILL to pass it on, so Pdeathsig has the kernel do that.
	return process{path: path, args: c.Args, attr: syscall.ProcAttr{
		Env: env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL},
	}}, nil
}

func inheritedStartError(program string, err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.NotFound, "there is no program %q", program).
			Next("Check its name and PATH. For a line of shell, use bulkhead-shell 'LINE'.")
	}
	return fault.New(NotRunnable, "cannot run %q: %w", program, err).
		Next("Check that it is executable and, if it is a script, that it starts with #!.")
}

// forkInherited starts a command on this process's own streams. It takes on the
// child's priority and OOM score first, for the child to inherit. Runner.fork holds
// the child with ptrace to set them, but that would stop sudo from working.
func (j *Job) forkInherited(p process) (int, error) {
	j.signals = make(chan os.Signal, 8)
	for _, sig := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) { // What nohup ignores, the command must inherit as ignored.
			signal.Notify(j.signals, sig)
		}
	}
	// The thread stays locked, since its end would send the parent-death signal.
	runtime.LockOSThread()
	if p.demote {
		memguard.DemoteThisThread()
	}
	const score = "/proc/self/oom_score_adj"
	if before, err := os.ReadFile(score); err == nil && raiseOOMScore(os.Getpid()) {
		defer os.WriteFile(score, before, 0) //nolint:errcheck // Going back to an earlier score needs no privilege.
	}
	pid, err := syscall.ForkExec(p.path, p.args, &p.attr)
	if err != nil {
		signal.Stop(j.signals)
		return 0, inheritedStartError(p.args[0], &fs.PathError{Op: "fork/exec", Path: p.path, Err: err})
	}
	return pid, nil
}

func (j *Job) waitInherited() Result {
	leader, _ := procfs.System.Read(j.tree.leader) // It has not been reaped, so it is there.
	go j.forwardSignals(leader.ID)
	defer close(j.signals)
	defer signal.Stop(j.signals)
	exit := j.awaitLeader()
	if j.endReason() != "" {
		j.awaitEmpty()
	}
	return j.finish(exit)
}

func (j *Job) forwardSignals(leader procfs.ID) {
	for sig := range j.signals {
		if watch := j.guardWatch(); watch != nil && sig != unix.SIGUSR1 && sig != unix.SIGUSR2 {
			watch.SuspendPacing(signalGrace)
		}
		// The terminal has already sent these to the whole group, and many
		// programs take a second Ctrl-C as an order to skip their cleanup.
		if (sig != unix.SIGINT && sig != unix.SIGQUIT) || !inForeground() {
			_ = procfs.Signal(leader, sig.(syscall.Signal)) // It may just have ended.
		}
	}
}

func inForeground() bool {
	self, err := procfs.System.Read(os.Getpid())
	return err == nil && self.Foreground == self.Group
}
