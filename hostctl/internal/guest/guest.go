// Package guest does things inside a workspace: it runs commands, and installs,
// starts and reaches the agent. It needs only a Route, so a container on the
// local engine and a machine behind `devpod ssh` are treated alike.
package guest

import (
	"context"
	"io"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// Root is the superuser, spelled so that an image needs no passwd file.
const Root = "0"

// Why a route could not start a command.
const (
	NoSuchProgram fault.Code = "NO_SUCH_PROGRAM"
	CannotExecute fault.Code = "CANNOT_EXECUTE"
)

// The exit codes with which a shell says the same.
const (
	ExitCannotExecute = 126
	ExitNoSuchProgram = 127
)

// Route leads into one container.
type Route interface {
	// Run returns the command's own exit code. An error means that there is none.
	// A route that goes through a shell reports a failure to start as the shell does.
	Run(ctx context.Context, command Command) (int, error)
	// Unpack extracts a tar archive at /, as root.
	Unpack(ctx context.Context, archive io.Reader) error
	// Architecture names the container's processor as Go does.
	Architecture(ctx context.Context) (string, error)
}

// Command is a program to run in a container. Argv reaches it word for word.
type Command struct {
	Argv []string
	// User and Dir default to the container's own.
	User, Dir string
	Env       []string
	// A nil Stdin is empty, and a nil Stdout or Stderr discards.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal asks for a terminal, and delivers its size now and on each change.
	Terminal <-chan Size
}

// Size is a terminal's size in characters.
type Size struct{ Columns, Rows uint }

// Guest is one workspace, seen from the inside.
type Guest struct {
	Route Route
	// User, Dir and Env are how the workspace's own commands run.
	User, Dir string
	Env       []string
	// Operator runs the agent's subcommands: root, which the daemon drops,
	// unless the container already runs as User.
	Operator string
	Limits   program.Limits
}

// capture runs a short command under the query limit.
func (g Guest) capture(ctx context.Context, command Command) (program.Result, error) {
	name := command.Argv[0] + " in the workspace"
	ctx, cancel := program.Within(ctx, g.Limits.Query, name)
	defer cancel()
	return missingAsExitCode(program.Collect(name, func(stdout, stderr io.Writer) (int, error) {
		command.Stdout, command.Stderr = stdout, stderr
		return g.Route.Run(ctx, command)
	}))
}

// missingAsExitCode reports a missing program as exit code 127. The DevPod
// route does that already, and the Docker route returns an error.
func missingAsExitCode(result program.Result, err error) (program.Result, error) {
	if fault.CodeOf(err) == NoSuchProgram {
		return program.Result{Code: ExitNoSuchProgram, Complaint: fault.Cause(err).Error()}, nil
	}
	return result, err
}

// script runs fixed shell text as the workspace's user. Values reach it as $1
// and so on, never as text.
func (g Guest) script(ctx context.Context, text string, stdin io.Reader, values ...string) (program.Result, error) {
	argv := append([]string{"sh", "-c", text, "sh"}, values...)
	return g.capture(ctx, Command{Argv: argv, User: g.User, Dir: g.Dir, Stdin: stdin})
}
