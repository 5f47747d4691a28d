package jobs

import (
	"context"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"bulkhead/agent/fault"
)

// MaxScript is the longest shell command: Linux takes no longer argument.
const MaxScript = 128<<10 - 1

// Command is a program to run without a shell.
type Command struct {
	Args    []string
	Dir     string
	Env     []string // KEY=value sets a variable and a bare KEY unsets it
	Stdin   string
	Timeout time.Duration // zero for none

	// Solitary says that the program seldom starts others, so it need not be
	// held while it is made the kernel's first choice to kill.
	Solitary bool

	// Keep is how many bytes of each stream the result holds, half from its
	// start and half from its end. The default is 64 KiB.
	Keep int

	// Stdout and Stderr, if set, also get the output as it comes. A write
	// that fails ends the command.
	Stdout, Stderr io.Writer
}

// Script is a command line for the shell.
type Script struct {
	Line    string
	Dir     string
	Stdin   string
	Timeout time.Duration
	Keep    int
	Pace    bool // whether the guard may pause its workers

	// Progress, if set, is told every second what a foreground command printed last.
	Progress func(elapsed time.Duration, lastLine string)
}

// Ender is what ended a command.
type Ender string

// The values of Result.EndedBy.
const (
	Exit         Ender = "exit"
	Signal       Ender = "signal" // one that the agent did not send
	Timeout      Ender = "timeout"
	Cancelled    Ender = "cancelled"
	MemoryGuard  Ender = "memory_guard"
	OOMKiller    Ender = "oom_killer"
	ProcessLimit Ender = "process_limit"
)

// Result is how a command went.
type Result struct {
	Stdout, Stderr Excerpt
	ExitCode       int            // 128 plus the signal, as in a shell; -1 if unknown
	Signal         syscall.Signal // that ended the first process, if one did
	EndedBy        Ender
	Duration       time.Duration
	Peak           int64 // bytes
	Paused         time.Duration
	Confined       bool
	Advice         string
	Notices        []string // from the observers

	// Job holds a shell command's whole log. Call its List to keep it.
	Job *Job
	// Leftover names the processes that outlived the command, and are now its job.
	Leftover []string
}

// Run runs a program to its end. It returns an error only if the program did
// not start.
func (r *Runner) Run(ctx context.Context, c Command) (Result, error) {
	env, err := r.environ(ctx)
	if err != nil {
		return Result{}, err
	}
	j, err := r.start(ctx, launch{Command: c, env: env, line: strings.Join(c.Args, " "), pace: true})
	if err != nil {
		return Result{}, err
	}
	return j.attend(ctx), nil
}

// Exec runs a shell command until the shell exits. Cancelling ctx ends it.
func (r *Runner) Exec(ctx context.Context, s Script) (Result, error) {
	j, err := r.startScript(ctx, s, false)
	if err != nil {
		return Result{}, err
	}
	if s.Progress != nil {
		defer j.report(s.Progress)()
	}
	return j.attend(ctx), nil
}

// Start starts a shell command as a background job, which outlives ctx. Its
// input stays open for Job.Write.
func (r *Runner) Start(ctx context.Context, s Script) (Result, error) {
	others := int(r.starting.Add(1)) - 1
	defer r.starting.Add(-1)
	running := slices.DeleteFunc(r.Jobs(), func(j *Job) bool { return !j.Running() })
	if len(running)+others >= MaxBackground {
		return Result{}, fault.New(TooManyJobs, "%d jobs are running or starting, and the limit is %d", len(running)+others, MaxBackground).
			Next("List them with job_output and end one with job_stop.")
	}
	j, err := r.startScript(ctx, s, true)
	if err != nil {
		return Result{}, err
	}
	result := Result{Job: j, Confined: j.confined}
	result.Notices = j.emit(Detached, result)
	go j.attendInBackground()
	return result, nil
}

func (r *Runner) startScript(ctx context.Context, s Script, background bool) (*Job, error) {
	switch {
	case strings.TrimSpace(s.Line) == "":
		return nil, fault.New(fault.InvalidArgument, "the command is empty").Next("Give a shell command line.")
	case strings.ContainsRune(s.Line, 0):
		return nil, fault.New(fault.InvalidArgument, "the command contains a NUL character, which a shell cannot take").
			Next(`Pass such data as stdin, or write it with printf '\0'.`)
	case len(s.Line) > MaxScript:
		return nil, fault.New(fault.TooLarge, "the command has %d bytes, and Linux takes %d", len(s.Line), MaxScript).
			Next("Pass the data as stdin, or save the script with write_file and run that.")
	}
	env, err := r.environ(ctx)
	if err != nil {
		return nil, err
	}
	shell, err := shellIn(env)
	if err != nil {
		return nil, err
	}
	r.reserve.Do(func() { reserveThreads(r.opts.PidsLimit) })
	c := Command{Args: []string{shell, "-c", "--", s.Line}, Dir: s.Dir, Stdin: s.Stdin, Timeout: s.Timeout, Keep: s.Keep}
	return r.start(ctx, launch{Command: c, env: env, line: s.Line, pace: s.Pace, script: true, background: background})
}

func notStarted(cause error) error {
	return fault.New(fault.Cancelled, "the command was not started: %w", cause).Next("Run it again if it is still wanted.")
}
