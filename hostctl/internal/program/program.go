// Package program runs the outside tools that hostctl drives on the host. No
// shell sees an argument, no tool can prompt, and a tool that passes its time
// limit or is cancelled ends together with its children.
package program

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"bulkhead/internal/fault"
)

// The codes of the errors for an outside tool that is missing, too slow or has failed.
const (
	Unavailable fault.Code = "UNAVAILABLE"
	TimedOut    fault.Code = "TIMED_OUT"
	Failed      fault.Code = "TOOL_FAILED"
)

// Limits are the time limits on calls to outside tools.
type Limits struct {
	// Query limits a short call, such as a listing.
	Query time.Duration
	// Build bounds a pull, a clone, a build, or a provider's work on a machine.
	Build time.Duration
}

// Call is one run of a tool.
type Call struct {
	Path string
	Args []string
	Dir  string
	// Env is added to hostctl's own environment.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Limit is the time limit. It is zero only for a stream, which has none.
	Limit time.Duration
	// Interactive leaves the tool on hostctl's terminal.
	Interactive bool
	// Grace is how long a cancelled tool has between being asked to end and being killed.
	Grace time.Duration
}

// pipeGrace is how long output is read after a tool has exited. A daemon that
// it left behind may hold the pipes for ever.
const pipeGrace = 2 * time.Second

// Run returns the tool's exit code, or an error if it did not run to its end.
func Run(ctx context.Context, call Call) (int, error) {
	name := filepath.Base(call.Path)
	ctx, cancel := WithTimeout(ctx, call.Limit, name)
	defer cancel()

	cmd := exec.CommandContext(ctx, call.Path, call.Args...)
	if err := checkBatchFile(cmd); err != nil {
		return 0, err
	}
	cmd.Dir = call.Dir
	cmd.Env = append(cmd.Environ(), call.Env...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = call.Stdout, call.Stderr, pipeGrace
	if !call.Interactive {
		Detach(cmd)
		cmd.Cancel = func() error { return killTree(cmd.Process) }
	}
	if call.Grace > 0 {
		cmd.Cancel, cmd.WaitDelay = func() error { return terminate(cmd.Process, !call.Interactive) }, call.Grace
	}
	err := connectStdin(cmd, call.Stdin)
	if err == nil {
		err = cmd.Run()
	}
	if call.Grace > 0 && !call.Interactive && ctx.Err() != nil && cmd.Process != nil {
		_ = killTree(cmd.Process) // This fails if all of its children have ended too.
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case cmd.ProcessState == nil:
		return 0, fault.New(Unavailable, "%s could not be started: %w", name, err).
			Next("Check that it is installed; `hostctl doctor` shows what was found.")
	}
	return cmd.ProcessState.ExitCode(), nil
}

// checkBatchFile refuses an argument that cmd.exe would take for syntax. Windows
// runs a batch file through it, and npm installs the devcontainer CLI as one.
func checkBatchFile(cmd *exec.Cmd) error {
	if extension := strings.ToLower(filepath.Ext(cmd.Path)); extension != ".cmd" && extension != ".bat" {
		return nil
	}
	for _, arg := range cmd.Args[1:] {
		if i := strings.IndexAny(arg, "&|<>^%!\"\r\n"); i >= 0 {
			return fault.New(fault.InvalidArgument, "%s is a batch file, and cannot be given the %q in %q", filepath.Base(cmd.Path), arg[i], arg).
				Next("Rename the file or folder.")
		}
	}
	return nil
}

// connectStdin copies stdin to the tool in a goroutine that Wait does not wait for, because a
// bridge's input stays open after the tool has exited. The goroutine ends with stdin, or at
// its next write.
func connectStdin(cmd *exec.Cmd, stdin io.Reader) error {
	if _, isFile := stdin.(*os.File); isFile || stdin == nil {
		cmd.Stdin = stdin
		return nil
	}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		defer pipe.Close()
		_, _ = io.Copy(pipe, stdin) // A tool may exit without reading it all.
	}()
	return nil
}

// Result is what a tool printed, and how it ended.
type Result struct {
	Stdout []byte
	// ErrorSummary is the end of its standard error, on one line.
	ErrorSummary string
	Code         int
}

// Capture runs a tool and returns its output, which may be up to MaxOutput.
func Capture(ctx context.Context, call Call) (Result, error) {
	return Collect(filepath.Base(call.Path), func(stdout, stderr io.Writer) (int, error) {
		call.Stdout, call.Stderr = stdout, stderr
		return Run(ctx, call)
	})
}

// Collect is Capture for a command that run starts in some other way, as in a workspace.
func Collect(name string, run func(stdout, stderr io.Writer) (int, error)) (Result, error) {
	var stdout Buffer
	var stderr Tail
	code, err := run(&stdout, &stderr)
	output, tooLarge := stdout.Bytes(name)
	return Result{Stdout: output, ErrorSummary: stderr.Summary(), Code: code}, cmp.Or(err, tooLarge)
}

// Text is the standard output without the space around it.
func (r Result) Text() string { return strings.TrimSpace(string(r.Stdout)) }

// WithTimeout gives ctx a time limit, unless limit is zero. Once the time is up, context.Cause
// returns a fault that names what was too slow.
func WithTimeout(ctx context.Context, limit time.Duration, who string) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, fault.New(TimedOut, "%s did not finish within %v", who, limit).
		Next("Check it with `hostctl doctor`, or allow more time with --timeout (--build-timeout for builds)."))
}

// Find returns the absolute path of a tool, or "" if it is not installed.
func Find(name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		return ""
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}
