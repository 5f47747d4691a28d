package cli

import (
	"strconv"

	"bulkhead/hostctl/internal/agentcli"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/trust"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// hostctl's exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitNotFound    = 3
	exitRefused     = 4
	exitUnavailable = 5
	// exitOutOfTime is the code of timeout(1), for `run --max-time`.
	exitOutOfTime = 124
	// exitNotRun keeps hostctl's own failures apart from those of `exec`'s command.
	exitNotRun      = 125
	exitInterrupted = 130
	exitClosedPipe  = 141
)

// exitCode ends the program with that code and no message.
type exitCode int

func (c exitCode) Error() string { return "exit status " + strconv.Itoa(int(c)) }

// interrupted returns the error to show after Ctrl-C. A fault is kept, because it may say that
// the cleanup failed.
func interrupted(err error) error {
	if fault.CodeOf(err) != fault.Internal {
		return err
	}
	return fault.New(fault.Cancelled, "interrupted").Next("Run the command again to finish.")
}

func exitCodeOf(err error) int {
	switch fault.CodeOf(err) {
	case fault.InvalidArgument, fault.InvalidSetting, devcontainer.Invalid:
		return exitUsage
	case fault.NotFound, workspace.NotRunning:
		return exitNotFound
	case fault.Denied, trust.Untrusted, workspace.UnsavedWork, clone.Exists, clone.Conflict, agentcli.CannotLockDown:
		return exitRefused
	case program.Unavailable, program.TimedOut:
		return exitUnavailable
	default:
		return exitFailed
	}
}

// exitCodeOfExec returns the code that a shell would give for a command that could not run.
func exitCodeOfExec(err error) int {
	switch fault.CodeOf(err) {
	case guest.NoSuchProgram:
		return guest.ExitNoSuchProgram
	case guest.CannotExecute:
		return guest.ExitCannotExecute
	default:
		return exitNotRun
	}
}
