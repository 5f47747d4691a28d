package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Args: cobra.NoArgs,
		Short: "List the workspaces: hostctl's, VS Code's, the devcontainer CLI's and DevPod's",
		RunE: a.onHost(func(ctx context.Context, host *workspace.Host, _ []string) error {
			reports, err := host.List(ctx, console(ctx, false))
			if err != nil {
				return err
			}
			return show(a, reports, func(out io.Writer) { printList(out, reports) })
		}),
	}
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status [NAME]", Short: "Describe a workspace, and how to fetch its work"}
	return a.onWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		view, err := a.describe(host.Describe(ctx, w), "")
		if err != nil {
			return err
		}
		return show(a, view, view.printStatus)
	})
}

func (a *app) startCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "start [NAME]", Short: "Start a workspace, and wait for its agent"}
	trusting := cmd.Flags().Bool("trust", false, trustUsage)
	ide := cmd.Flags().String("ide", "", ideUsage)
	return a.onWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		report, err := host.Start(ctx, w, *ide, console(ctx, *trusting))
		if err != nil {
			return err
		}
		return a.showReady(report, *ide)
	})
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop [NAME]", Short: "Stop a workspace; its files stay"}
	return a.onWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		report, err := host.Stop(ctx, w, console(ctx, false))
		if err != nil {
			return err
		}
		return show(a, report, func(out io.Writer) { fmt.Fprintf(out, "Stopped %s.\n", w.Name) })
	})
}

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete [NAME]", Aliases: []string{"rm"}, Short: "Delete a workspace; a folder of yours is never touched"}
	force := cmd.Flags().BoolP("force", "f", false, "Delete a clone even if it has uncommitted or unpushed work")
	return a.onWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		deletion, err := host.Delete(ctx, w, *force, console(ctx, false))
		if err != nil {
			return err
		}
		if _, err := a.stopForwards(ctx, w.Name); err != nil {
			return err
		}
		return show(a, deletion, func(out io.Writer) { fmt.Fprintln(out, deletion) })
	})
}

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
			return unlessInterrupted(ctx, host.Logs(ctx, w, *follow, os.Stdout, os.Stderr))
		}
		stdout, stderr := jsonLines("stdout"), jsonLines("stderr")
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
	code, err := inside.Subcommand(ctx, os.Stdout, os.Stderr, append(args, fmt.Sprintf("--json=%t", a.json))...)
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
