// Package guest works inside a workspace's container: it runs commands, and it installs,
// starts and connects to the agent. It needs only a Route, so it treats a local container and
// one behind `devpod ssh` alike.
package guest

import (
	"context"
	"io"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Root is the superuser as a uid, which also works in an image that has no passwd file.
const Root = "0"

// The codes of the errors for a command that could not be started.
const (
	NoSuchProgram fault.Code = "NO_SUCH_PROGRAM"
	CannotExecute fault.Code = "CANNOT_EXECUTE"
)

// The exit codes that a shell gives in those two cases.
const (
	ExitCannotExecute = 126
	ExitNoSuchProgram = 127
)

// Route is a way to run commands in one container and to copy files into it.
type Route interface {
	// Run returns the command's exit code, or an error if it did not run to its end. A route that
	// uses a shell reports a failure to start as exit code 126 or 127.
	Run(ctx context.Context, command Command) (int, error)
	// Unpack extracts a tar archive at /, as root.
	Unpack(ctx context.Context, archive io.Reader) error
	// ReadFile returns a file's content, or a fault.NotFound if there is no such file.
	ReadFile(ctx context.Context, name string) ([]byte, error)
	// Architecture returns the container's processor as a GOARCH value.
	Architecture(ctx context.Context) (string, error)
}

// Command is a program to run in a container. No shell interprets Argv.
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

// Guest runs commands in one workspace.
type Guest struct {
	Route Route
	// User, Dir and Env are the defaults for the workspace's commands.
	User, Dir string
	Env       []string
	// ProxyEnv has the variables of the workspace's allowlist, which override Env.
	ProxyEnv []string
	// Kept holds the settings that the agent gets at every start.
	Kept KeptSettings
	// ControlUser runs the agent's subcommands. It is User if the container runs as that user.
	// Otherwise it is root, and the daemon switches to its own user.
	ControlUser string
	Limits      program.Limits
	// RouteManagesTerminal means that the route itself puts the user's terminal in raw mode and follows its size.
	RouteManagesTerminal bool
}

// capture runs a short command under the query limit.
func (g Guest) capture(ctx context.Context, command Command) (program.Result, error) {
	name := command.Argv[0] + " in the workspace"
	ctx, cancel := program.WithTimeout(ctx, g.Limits.Query, name)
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
		return program.Result{Code: ExitNoSuchProgram, ErrorSummary: fault.Cause(err).Error()}, nil
	}
	return result, err
}

// script runs a fixed shell script as the workspace's user. The values become $1, $2 and so
// on, so the shell never parses them.
func (g Guest) script(ctx context.Context, text string, stdin io.Reader, values ...string) (program.Result, error) {
	argv := append([]string{"sh", "-c", text, "sh"}, values...)
	return g.capture(ctx, Command{Argv: argv, User: g.User, Dir: g.Dir, Stdin: stdin})
}
