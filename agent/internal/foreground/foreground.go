// Package foreground runs one command under the memory guard as if the guard
// were not there, but for a lower priority: with the caller's streams, terminal,
// environment and signals, and with no sandbox.
package foreground

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/guard"
	"bulkhead/agent/internal/procs"
)

// NotRunnable means that the program exists and could not be started.
const NotRunnable fault.Code = "NOT_RUNNABLE"

// signalGrace is how long nothing is paused after a signal that asks the command
// to end, since a paused process cannot act on it. One that goes on, as a server
// does after SIGHUP, is then paced again.
const signalGrace = time.Second

// Outcome is how a command ended.
type Outcome struct {
	// Code is as a shell gives it: 128 plus Signal, if one ended it.
	Code   int
	Signal syscall.Signal
	guard.Report
}

// Run runs argv to its end. It makes this process a subreaper and reaps every
// child, so it is for a process that does nothing else.
func Run(ctx context.Context, g *guard.Guard, argv []string) (Outcome, error) {
	line := strings.Join(argv, " ")
	if err := g.Admit(ctx, line); err != nil {
		return Outcome{}, err
	}
	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) { // what nohup ignores, the command must inherit as ignored
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)

	// The parent-death signal and the priority follow the thread that forks.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	guard.DemoteThisThread()
	child, err := start(argv)
	if err != nil {
		return Outcome{}, err
	}
	watch := g.Watch(guard.Command{Name: argv[0], Line: line, Pace: true, Processes: tree, End: killTree})
	done := make(chan struct{})
	defer close(done)
	go relay(signals, child, watch, done)

	status, rusage := reapUntil(child.Pid)
	outcome := Outcome{Code: status.ExitStatus()}
	if status.Signaled() {
		outcome.Code, outcome.Signal = 128+int(status.Signal()), status.Signal()
	}
	outcome.Report = watch.Finish(guard.Exit{Code: outcome.Code, MaxRSS: rusage.Maxrss << 10})
	return outcome, nil
}

// start leaves the command in our process group, so that a terminal's Ctrl-C,
// Ctrl-Z and input reach it directly.
func start(argv []string) (*os.Process, error) {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, only orphans go unguarded
	defer offerToKernel()()
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) { // the user's PATH says so, and a shell would obey
		cmd.Err = nil
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// SIGKILL is the one signal that cannot be passed on by hand.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	switch err := cmd.Start(); {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return nil, fault.New(fault.NotFound, "there is no program %q", argv[0]).
			Next("Check its name and PATH. For a line of shell, use bulkhead-shell 'LINE'.")
	case err != nil:
		return nil, fault.New(NotRunnable, "cannot run %q: %w", argv[0], err).
			Next("Check that it is executable and, if it is a script, that it starts with #!.")
	}
	return cmd.Process, nil
}

// offerToKernel makes this process the kernel's first choice to kill until
// restore, so that a child has that score from its first instruction.
func offerToKernel() (restore func()) {
	const score = "/proc/self/oom_score_adj"
	before, err := os.ReadFile(score)
	if err != nil || os.WriteFile(score, []byte("1000"), 0) != nil {
		return func() {}
	}
	return func() { _ = os.WriteFile(score, before, 0) } // going back to an earlier score needs no privilege
}

func relay(signals <-chan os.Signal, child *os.Process, watch *guard.Watch, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case sig := <-signals:
			if sig != unix.SIGUSR1 && sig != unix.SIGUSR2 {
				watch.Reprieve(signalGrace)
			}
			// The terminal has already sent these to the whole group, and many
			// programs take a second Ctrl-C as an order to skip their cleanup.
			if (sig != unix.SIGINT && sig != unix.SIGQUIT) || !inForeground() {
				_ = child.Signal(sig) // it may have just ended
			}
		}
	}
}

func inForeground() bool {
	self, err := procs.System.Read(os.Getpid())
	return err == nil && self.Foreground == self.Group
}

func reapUntil(pid int) (status unix.WaitStatus, rusage unix.Rusage) {
	for {
		// With a child still to reap, the only possible error is an interruption.
		if reaped, _ := unix.Wait4(-1, &status, 0, &rusage); reaped == pid {
			return status, rusage
		}
	}
}

// tree lists our descendants, which are the command's processes and its orphans.
func tree() []procs.Process {
	self, err := procs.System.Read(os.Getpid())
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(procs.System.Tree().Family(self), func(p procs.Process) bool { return p.PID == self.PID })
}

// killTree lists again until it finds no one new, since a process can fork
// between a listing and its kill.
func killTree() {
	killed := map[procs.ID]bool{}
	for found := true; found; {
		found = false
		for _, p := range tree() {
			if !killed[p.ID] {
				killed[p.ID], found = true, true
				_ = procs.Signal(p.ID, unix.SIGKILL) // it may have gone, or be root's
			}
		}
	}
}
