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
	// A worker that dies within stableUptime is restarted with exponential backoff.
	stableUptime           = 10 * time.Second
	minBackoff, maxBackoff = 50 * time.Millisecond, 5 * time.Second
)

// Supervise runs the worker, and restarts it until ctx ends. It gives up only if the first
// worker rejects its settings, because Start is then waiting to report that.
func Supervise(ctx context.Context, log *slog.Logger) error {
	// Pdeathsig follows the thread that forked, not its process.
	runtime.LockOSThread()
	raw, workerConfig, err := readWorkerConfig()
	if err != nil {
		return err
	}
	// The configuration may hold the token, so commands must not read this process's memory.
	if err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return fmt.Errorf("prctl: %w", err)
	}
	// A daemon that was started from a guarded command inherits the highest OOM score, and
	// would be the kernel's first victim. The kernel may refuse the reset, which is harmless.
	if score, _ := os.ReadFile("/proc/self/oom_score_adj"); bytes.HasPrefix(score, []byte("1000")) {
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("0"), 0)
	}
	syscall.CloseOnExec(lockFD)
	sockets := []*os.File{os.NewFile(socketFD, "socket")}
	if workerConfig.ListenError == "" {
		sockets = append(sockets, os.NewFile(httpFD, "http"))
	}

	for first, backoff := true, minBackoff; ; first = false {
		began := time.Now()
		err := runWorker(ctx, raw, sockets)
		killOrphans(log)
		shortLived := time.Since(began) < stableUptime
		exit, _ := errors.AsType[*exec.ExitError](err)
		if ctx.Err() != nil || (first && shortLived && exit != nil && exit.ExitCode() == 1) {
			return nil //nolint:nilerr // it was asked to stop, or the worker has logged why it cannot start
		}
		if backoff = min(2*backoff, maxBackoff); !shortLived {
			backoff = minBackoff
		}
		log.Warn("the agent ended and will be restarted", "how", err, "after", backoff)
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return nil
		}
	}
}

func runWorker(ctx context.Context, workerConfig []byte, sockets []*os.File) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	worker := exec.CommandContext(ctx, path, WorkerCommand)
	worker.Stdin, worker.Stdout, worker.Stderr, worker.ExtraFiles = bytes.NewReader(workerConfig), os.Stdout, os.Stderr, sockets
	worker.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	worker.Cancel = func() error { return worker.Process.Signal(syscall.SIGTERM) }
	worker.WaitDelay = stopGrace
	return worker.Run()
}
