package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logs [NAME]", Short: "Print what the tools did in a workspace, or its container's output"}
	follow := cmd.Flags().BoolP("follow", "f", false, "Keep printing until interrupted")
	lines := cmd.Flags().UintP("lines", "n", 200, "Print the last `N` entries, or all with 0")
	ofContainer := cmd.Flags().Bool("container", false, "Print the container's own output, also when it is stopped")
	cmd.MarkFlagsMutuallyExclusive("lines", "container")
	return a.onWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		switch {
		case !*ofContainer:
			return unlessInterrupted(ctx, a.inAgent(ctx, w, *follow, "log", fmt.Sprintf("--lines=%d", *lines), fmt.Sprintf("--follow=%t", *follow)))
		case !a.json:
			return unlessInterrupted(ctx, host.Logs(ctx, w, *follow, a.out, a.log))
		}
		stdout, stderr := a.jsonLines("stdout"), a.jsonLines("stderr")
		defer stderr.Flush()
		defer stdout.Flush()
		return unlessInterrupted(ctx, host.Logs(ctx, w, *follow, stdout, stderr))
	})
}

// inAgent lets one of the agent's own subcommands report in hostctl's place.
func (a *app) inAgent(ctx context.Context, w workspace.Workspace, endless bool, args ...string) error {
	inside, err := w.Inside()
	if err != nil {
		return err
	}
	if _, err := inside.Status(ctx); err != nil {
		return err
	}
	if !endless {
		var cancel context.CancelFunc
		ctx, cancel = program.Within(ctx, inside.Limits.Query, "bulkhead "+args[0])
		defer cancel()
	}
	code, err := inside.Subcommand(ctx, a.out, a.log, append(args, fmt.Sprintf("--json=%t", a.json))...)
	return cmp.Or(err, error(exitCode(code)))
}

// unlessInterrupted is for commands to which Ctrl-C is the ordinary end.
func unlessInterrupted(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}
