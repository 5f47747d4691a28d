package jobs

import (
	"context"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Caller is another process that has a script run in its place. The script gets that process's
// environment and input, and its output is copied to that process's own streams as well as
// logged. What outlives a foreground script is only logged.
type Caller struct {
	// Shell is the name of the script's shell, if it is not the usual one.
	Shell                 string
	Env                   []string
	Stdin, Stdout, Stderr *os.File
}

// callerEnviron is Environ for a command with Forwarded streams.
func (r *Runner) callerEnviron(ctx context.Context, caller Caller) ([]string, error) {
	if _, err := r.Environ(ctx); err != nil { // The sandbox follows the login environment.
		return nil, err
	}
	if !r.opts.Login {
		r.callerCachesOnce.Do(func() { r.locateCaches(caller.Env) })
	}
	return r.adjust(caller.Env), nil
}

func (j *Job) openForwarded(child *childEnds) error {
	caller := j.command.Caller
	input, err := caller.Stdin.SyscallConn()
	if err != nil {
		return err
	}
	_ = input.Control(func(fd uintptr) { child.stdin, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }) // The file is open.
	if err == nil {
		child.stdout, err = j.streams.addPipe(j, io.MultiWriter(j.log, caller.Stdout))
	}
	// Two pipes into one file would lose the order of their lines.
	if child.stderr = child.stdout; err == nil && !sameFile(caller.Stdout, caller.Stderr) {
		child.stderr, err = j.streams.addPipe(j, io.MultiWriter(j.log, caller.Stderr))
	}
	return err
}

func sameFile(a, b *os.File) bool {
	first, firstErr := a.Stat()
	second, secondErr := b.Stat()
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
