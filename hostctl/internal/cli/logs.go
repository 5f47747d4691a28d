package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs [NAME]", Short: "Print what the tools did in a workspace, or its container's output",
		Example: "  hostctl logs -f\n  hostctl logs api --container",
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "Keep printing until interrupted")
	lines := cmd.Flags().UintP("lines", "n", 200, "Print the last `N` entries, or all with 0")
	ofContainer := cmd.Flags().Bool("container", false, "Print the container's own output")
	cmd.MarkFlagsMutuallyExclusive("lines", "container")
	return a.withWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		printLog := func(w workspace.Workspace, follow bool) error {
			return a.runAgentCommand(ctx, w, follow, "log", fmt.Sprintf("--lines=%d", *lines), fmt.Sprintf("--follow=%t", follow))
		}
		switch {
		case !*ofContainer && w.State == workspace.Stopped:
			// Nothing is added to the log of a stopped workspace, so there is nothing to follow.
			return host.WhileRunning(ctx, w, a.console(ctx, false), func(w workspace.Workspace) error {
				if w.Ephemeral { // The log is on the volume, and the agent that reads it went with the last container.
					if _, err := host.EnsureAgent(ctx, w, guest.Settings{}); err != nil {
						return err
					}
				}
				return printLog(w, false)
			})
		case !*ofContainer:
			return unlessInterrupted(ctx, printLog(w, *follow))
		case !a.json:
			return unlessInterrupted(ctx, w.Instance.Logs(ctx, *follow, a.out, a.log))
		}
		stdout, stderr := a.jsonLines("stdout"), a.jsonLines("stderr")
		defer stderr.Flush()
		defer stdout.Flush()
		return unlessInterrupted(ctx, w.Instance.Logs(ctx, *follow, stdout, stderr))
	})
}

// runAgentCommand runs one of the agent's subcommands, and passes on its output and exit code.
func (a *app) runAgentCommand(ctx context.Context, w workspace.Workspace, follow bool, args ...string) error {
	inside, err := w.Inside()
	if err != nil {
		return err
	}
	if _, err := inside.Status(ctx); err != nil {
		return err
	}
	if !follow {
		var cancel context.CancelFunc
		ctx, cancel = program.WithTimeout(ctx, inside.Limits.Query, "bulkhead "+args[0])
		defer cancel()
	}
	code, err := inside.Subcommand(ctx, a.out, a.log, append(args, fmt.Sprintf("--json=%t", a.json))...)
	if err == nil && code != 0 {
		err = exitCode(code)
	}
	return err
}

// unlessInterrupted drops the error after Ctrl-C, which is the normal way to end `logs --follow`.
func unlessInterrupted(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}
