package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/workspace"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Args: cobra.NoArgs,
		Short:   "List the workspaces: hostctl's, VS Code's, the devcontainer CLI's and DevPod's",
		Example: "  hostctl list",
		RunE: a.withHost(func(ctx context.Context, host *workspace.Host, _ []string) error {
			console := a.console(ctx, false)
			if a.json {
				reports, err := host.List(ctx, console)
				if err != nil {
					return err
				}
				return printJSON(a.out, reports)
			}
			printed := false
			return host.ListInParts(ctx, console, func(reports []workspace.Report, waiting []string) {
				a.printList(a.out, reports, !printed)
				if printed = true; len(waiting) > 0 {
					console.Say("Still waiting for %s", strings.Join(waiting, ", "))
				}
			})
		}),
	}
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [NAME]", Short: "Describe a workspace, and how to fetch its work",
		Example: "  hostctl status api --json",
	}
	return a.withWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		view, err := a.describe(host.Describe(ctx, w), "")
		if err != nil {
			return err
		}
		return show(a, view, view.printStatus)
	})
}

func (a *app) startCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start [NAME]", Short: "Start a workspace, and wait for its agent",
		Example: "  hostctl start api --ide vscode",
	}
	trusting := cmd.Flags().Bool("trust", false, trustUsage)
	ide := cmd.Flags().String("ide", "", ideUsage)
	return a.withWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		report, err := host.Start(ctx, w, *ide, a.console(ctx, *trusting))
		if err != nil {
			return err
		}
		return a.showReady(report, *ide)
	})
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "stop [NAME...]", Short: "Stop workspaces; their files stay",
		Example: "  hostctl stop api web",
	}
	return withSeveral(a, cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace, console workspace.Console) (workspace.Report, error) {
		return host.Stop(ctx, w, console)
	}, func(report workspace.Report) string { return "Stopped " + report.Name + "." })
}

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete [NAME...]", Aliases: []string{"rm"}, Short: "Delete workspaces; a folder of yours is never touched",
		Example: "  hostctl delete api web\n  hostctl delete fix/login --force    also drop the work that was not taken",
	}
	force := cmd.Flags().BoolP("force", "f", false, "Delete a clone even if it has work that was not taken or pushed")
	return withSeveral(a, cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace, console workspace.Console) (workspace.Deletion, error) {
		deletion, err := host.Delete(ctx, w, *force, console)
		if err == nil {
			_, err = a.stopForwards(ctx, w.Name)
		}
		return deletion, err
	}, workspace.Deletion.String)
}
