package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// stopGrace is how long a worker has to end its commands before it is killed.
	stopGrace = 5 * time.Second
	// A worker that dies sooner than steady is restarted after a doubling pause.
	steady             = 10 * time.Second
	minPause, maxPause = 50 * time.Millisecond, 5 * time.Second
)

// Supervise runs workers until ctx ends. It gives up only if the first one
// refuses its settings, since Start is then waiting to say so.
func Supervise(ctx context.Context, log *slog.Logger) error {
	// Pdeathsig follows the thread that forked, not its process.
	runtime.LockOSThread()
	raw, orders, err := readOrders()
	if err != nil {
		return err
	}
	// The orders may hold the token, so commands must not read this process's memory.
	if err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return fmt.Errorf("prctl: %w", err)
	}
	// Started from a guarded command, the daemon would be the kernel's first
	// victim. Where the score is already lower, this is refused or harmless.
	if score, _ := os.ReadFile("/proc/self/oom_score_adj"); bytes.HasPrefix(score, []byte("1000")) {
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("0"), 0)
	}
	syscall.CloseOnExec(lockFD)
	sockets := []*os.File{os.NewFile(socketFD, "socket")}
	if orders.ListenError == "" {
		sockets = append(sockets, os.NewFile(httpFD, "http"))
	}

	for first, pause := true, minPause; ; first = false {
		began := time.Now()
		err := runWorker(ctx, raw, sockets)
		endStrays(log)
		brief := time.Since(began) < steady
		exit, _ := errors.AsType[*exec.ExitError](err)
		if ctx.Err() != nil || (first && brief && exit != nil && exit.ExitCode() == 1) {
			return nil //nolint:nilerr // it was asked to stop, or the worker has logged why it cannot start
		}
		if pause = min(2*pause, maxPause); !brief {
			pause = minPause
		}
		log.Warn("the agent ended and will be restarted", "how", err, "after", pause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

func runWorker(ctx context.Context, orders []byte, sockets []*os.File) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	worker := exec.CommandContext(ctx, path, WorkerCommand)
	worker.Stdin, worker.Stdout, worker.Stderr, worker.ExtraFiles = bytes.NewReader(orders), os.Stdout, os.Stderr, sockets
	worker.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	worker.Cancel = func() error { return worker.Process.Signal(syscall.SIGTERM) }
	worker.WaitDelay = stopGrace
	return worker.Run()
}
