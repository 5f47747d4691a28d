package cli

import (
	"context"
	"os"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/jobs"
	"bulkhead/agent/internal/sandbox"
	"bulkhead/agent/internal/tools"
	"bulkhead/agent/internal/tripwire"
)

type commandParts struct {
	sandbox *sandbox.Sandbox
	runner  *jobs.Runner
}

func (a *agent) wireCommands(context.Context) (err error) {
	s := a.settings
	for _, dir := range s.Writable {
		if _, err := os.Stat(dir); err != nil {
			a.log.Warn("--writable takes effect once the directory exists; create it", "directory", dir)
		}
	}
	a.sandbox = sandbox.New(sandbox.Policy{Mode: sandbox.Mode(s.Sandbox), Roots: a.roots.Dirs(), Writable: s.Writable, State: string(a.state)})
	a.runner, err = jobs.New(jobs.Options{
		Sandbox: a.sandbox, Guard: a.guard, Dir: a.state.Join("jobs"), Log: a.log,
		Subreaper: true, Login: s.Shell, PidsLimit: a.guard.Meter().ProcessLimit(),
	})
	if err != nil {
		return err
	}
	a.onClose(a.runner.Close)
	a.runner.Observe(tripwire.Observer(a.roots))

	shell := tools.Shell(a.roots, a.runner, a.sandbox)
	if s.Shell {
		a.instruct("shell_exec ends a command after 5 s unless you raise its timeout, and at %d processes. Run servers, watchers and anything over a minute with background: true.", a.runner.MaxProcesses())
	} else {
		for i := range shell {
			shell[i].Withheld = fault.New(tools.Disabled, "%s is off", shell[i].Name).Next("Ask the user to restart Bulkhead with --shell.")
		}
	}
	a.add(shell...)
	return nil
}

// adopt hands a client's credential variables to the commands that follow.
func (a *agent) adopt(vars []string) { a.runner.Refresh(vars) }
