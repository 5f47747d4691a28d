package jobs

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/internal/fault"
)

// MaxScript is the length of the longest shell command. Linux takes no longer argument.
const MaxScript = 128<<10 - 1

// Command is something to run. It has either Args or a Script.
type Command struct {
	// Args are a program and its arguments.
	Args []string
	// Script is a line for the shell. Its output is logged, and observers are always
	// told of it. They are told of Args only if the program leaves processes running.
	Script string
	// Wrapper, if set, is what the shell runs in place of Script. It has any File as
	// its descriptor 3, and must see to running Script.
	Wrapper string
	File    *os.File

	Dir string
	// Env changes the environment: KEY=value sets a variable, and a bare KEY unsets it.
	Env []string
	// Timeout ends the command, unless it is zero.
	Timeout time.Duration
	// Background makes Run return at once, and leaves the input open for Job.Send.
	Background bool
	// Wait is how long Run waits for an interactive command before it leaves it running as a job.
	Wait time.Duration

	Streams Streams
	// Caller is set for a command with Forwarded streams.
	Caller Caller
	// Stdin is the input of a command with Pipes.
	Stdin string
	// Keep is how many bytes of each stream the result holds, half from its
	// start and half from its end. The default is 64 KiB.
	Keep int
	// Stdout and Stderr, if set, also get a program's output as it comes. A
	// write that fails ends the command.
	Stdout, Stderr io.Writer
	// Progress, if set, is told every second what a script printed last.
	Progress func(elapsed time.Duration, lastLine string)

	// MayInstall lets the command write where installers put the user's own tools.
	MayInstall bool
	// NoPace forbids the memory guard to pause the command's processes, or to size its pools and heaps.
	NoPace bool
	// SkipPtraceHold saves the cost of the hold that Runner.fork describes. It
	// suits a program that seldom starts others.
	SkipPtraceHold bool

	// profile marks a run of the user's login profile. It does not wait for
	// memory, and what it leaves running is the user's and is not observed.
	profile bool
	sizing  *memguard.Sizing // set by Runner.Sized
}

// Streams is what a command's standard streams are connected to.
type Streams int

const (
	// Pipes lead to the agent, and the command has a session of its own.
	Pipes Streams = iota
	// Terminal is a pseudo-terminal that the agent holds. It and TerminalInput
	// make a script interactive: its output is logged as plain text, and Run
	// returns early if it waits for input.
	Terminal
	// TerminalInput has a pseudo-terminal for stdin only, and one pipe for both
	// outputs. With a pipe for stdin, programs such as rg would wait to read it.
	TerminalInput
	// Inherited makes the command run as if this process were not there: see inherited.go.
	Inherited
	// Forwarded are those of the command's Caller.
	Forwarded
)

func (c Command) line() string {
	if c.profile && !c.isScript() {
		return "the profile of " + c.Args[0]
	}
	return cmp.Or(c.Script, strings.Join(c.Args, " "))
}

func (c Command) isScript() bool { return len(c.Args) == 0 }

func (c Command) interactive() bool { return c.Streams == Terminal || c.Streams == TerminalInput }

// Run runs a command until its first process exits. Cancelling ctx ends it,
// unless it is interactive or runs in the background. Run returns an error only
// if the command did not start.
func (r *Runner) Run(ctx context.Context, c Command) (Result, error) {
	if err := c.check(); err != nil {
		return Result{}, err
	}
	environ := r.Environ
	if c.Streams == Forwarded {
		environ = func(ctx context.Context) ([]string, error) { return r.callerEnviron(ctx, c.Caller) }
	}
	env, err := environ(ctx)
	if err != nil {
		return Result{}, err
	}
	return r.run(ctx, c, env)
}

func (r *Runner) run(ctx context.Context, c Command, env []string) (Result, error) {
	if c.Background {
		defer r.starting.Add(-1)
		if err := r.checkJobLimit(int(r.starting.Add(1)) - 1); err != nil {
			return Result{}, err
		}
	} else if c.interactive() {
		if err := r.checkJobLimit(0); err != nil {
			return Result{}, err
		}
	}
	j, err := r.start(ctx, c, env)
	switch {
	case err != nil:
		return Result{}, err
	case c.Background:
		return j.runInBackground(), nil
	case c.Streams == Inherited:
		return j.waitInherited(), nil
	case c.interactive():
		return j.waitOrDetach(ctx), nil
	}
	return j.wait(ctx), nil
}

func (r *Runner) checkJobLimit(starting int) error {
	n := starting + len(slices.DeleteFunc(r.Jobs(), func(j *Job) bool { return !j.Running() }))
	if n < MaxBackground {
		return nil
	}
	return fault.New(TooManyJobs, "%d jobs are running or starting, and the limit is %d", n, MaxBackground).
		Next("List them with %s and end one with %s.", ReadJobs, StopJob)
}

func (c Command) check() error {
	switch {
	case !c.isScript():
		return nil
	case strings.TrimSpace(c.Script) == "":
		return fault.New(fault.InvalidArgument, "the command is empty").Next("Give a shell command line.")
	case strings.ContainsRune(c.Script, 0):
		return fault.New(fault.InvalidArgument, "the command contains a NUL character, which a shell cannot take").
			Next(`Pass such data as stdin, or write it with printf '\0'.`)
	case len(c.Script) > MaxScript:
		return fault.New(fault.TooLarge, "the command has %d bytes, and Linux takes %d", len(c.Script), MaxScript).
			Next("Pass the data as stdin, or save the script with %s and run that.", WriteFile)
	}
	return nil
}
