package guest

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// AgentFailed means that the agent is missing or does not work.
const AgentFailed fault.Code = "AGENT_FAILED"

// ErrNoAgent means that the container has no agent.
var ErrNoAgent = fault.New(AgentFailed, "the agent is not installed in the workspace").
	Next("Run `hostctl start` on the workspace to add it.")

func (g Guest) agentCommand(args ...string) Command {
	// Where the config file names no root, the daemon takes its working directory.
	return Command{Argv: append([]string{contract.Binary}, args...), User: g.ControlUser, Dir: g.Dir}
}

func agentFailed(subcommand string, result program.Result) error {
	if result.Code == ExitNoSuchProgram {
		return ErrNoAgent
	}
	if err := ParseAgentError(result.ErrorSummary); err != nil {
		return err
	}
	return fault.New(AgentFailed, "`bulkhead %s` exited with %d: %s", subcommand, result.Code, result.ErrorSummary).
		Next("`hostctl logs --container` may say more.")
}

// ParseAgentError returns the fault that the agent has printed, or nil if text is something else.
func ParseAgentError(text string) error {
	text, isAgents := strings.CutPrefix(text, "bulkhead: ")
	i := strings.LastIndex(text, ". ")
	if !isAgents || i < 0 {
		return nil
	}
	return fault.New(AgentFailed, "in the workspace, %s", text[:i]).Next("%s.", text[i+2:])
}

// runAgent runs one of the agent's subcommands, which must succeed.
func (g Guest) runAgent(ctx context.Context, args ...string) error {
	result, err := g.capture(ctx, g.agentCommand(args...))
	if err == nil && result.Code != 0 {
		return agentFailed(args[0], result)
	}
	return err
}

// decode reads what one of the agent's subcommands printed with --json.
func decode[T contract.Status | contract.Access](subcommand string, result program.Result) (answer T, err error) {
	if result.Code != 0 {
		return answer, agentFailed(subcommand, result)
	}
	if json.Unmarshal(result.Stdout, &answer) != nil {
		return answer, fault.New(AgentFailed, "`bulkhead %s` did not print JSON", subcommand).
			Next("Rebuild the workspace with the agent that belongs to this hostctl.")
	}
	return answer, nil
}

// Status returns the daemon's status, and does not start it.
func (g Guest) Status(ctx context.Context) (contract.Status, error) {
	result, err := g.capture(ctx, g.agentCommand("status", "--json"))
	if err != nil || result.Code == contract.ExitNotRunning {
		return contract.Status{}, err
	}
	return decode[contract.Status]("status", result)
}

// LastActivity returns the time of the last entry in the agent's log, or the zero time if none can be read.
func (g Guest) LastActivity(ctx context.Context) time.Time {
	command := g.agentCommand("log", "--json", "--lines=1")
	command.User = g.User
	result, _ := g.capture(ctx, command) // A failure prints no entry.
	var entry struct{ Time time.Time }
	if json.Unmarshal(result.Stdout, &entry) != nil {
		return time.Time{}
	}
	return entry.Time
}

// Access returns the daemon's URLs for a client that reaches it at base.
func (g Guest) Access(ctx context.Context, base string) (contract.Access, error) {
	result, err := g.capture(ctx, g.agentCommand("url", "--json", "--base="+base))
	if err != nil {
		return contract.Access{}, err
	}
	access, err := decode[contract.Access]("url", result)
	// The URLs go into a client's configuration, so the workspace must not choose where they lead.
	for _, url := range []string{access.MCP, access.SSE, access.Dashboard} {
		if err == nil && (!strings.HasPrefix(url, base+"/") || program.Printable(url) != url) {
			return contract.Access{}, fault.New(AgentFailed, "`bulkhead url` gave %.200q, which is not a URL under %s", url, base).
				Next("Rebuild the workspace with the agent that belongs to this hostctl.")
		}
	}
	return access, err
}

// startIfDown starts the daemon if it is down, and returns when it answers.
func (g Guest) startIfDown(ctx context.Context) (contract.Status, error) {
	status, err := g.Status(ctx)
	if err != nil || status.Running {
		return status, err
	}
	return g.start(ctx)
}

func (g Guest) start(ctx context.Context) (contract.Status, error) {
	if err := g.runAgent(ctx, "start", "--port-optional"); err != nil {
		return contract.Status{}, err
	}
	status, err := g.Status(ctx)
	if err == nil && !status.Running {
		err = fault.New(AgentFailed, "the agent started and then stopped").Next("`hostctl logs --container` may say why.")
	}
	return status, err
}

// EnsureAgent makes sure that the agent runs with the given settings on top of those that are
// kept, and that its commands get the workspace's remoteEnv. It installs the agent from the bundle if
// it is absent, and restarts it only if its settings change.
func (g Guest) EnsureAgent(ctx context.Context, bundle Bundle, settings Settings) (contract.Status, error) {
	status, err := g.ensureRunning(ctx, bundle, settings)
	if err != nil || len(g.Env)+len(g.ProxyEnv) == 0 {
		return status, err
	}
	result, err := g.capture(ctx, g.agentCommand(slices.Concat([]string{"setenv", "--"}, g.Env, g.ProxyEnv)...))
	const exitUsage = 2 // An older agent has no setenv, and exits with this code.
	if err == nil && result.Code != 0 && result.Code != exitUsage {
		err = agentFailed("setenv", result)
	}
	return status, err
}

// Subcommand runs one of the agent's subcommands as the workspace's user, and returns its exit code.
func (g Guest) Subcommand(ctx context.Context, stdout, stderr io.Writer, args ...string) (int, error) {
	command := g.agentCommand(args...)
	command.User, command.Stdout, command.Stderr = g.User, stdout, stderr
	return g.Exec(ctx, command)
}
