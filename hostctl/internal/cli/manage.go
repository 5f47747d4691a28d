package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/workspace"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Args: cobra.NoArgs,
		Short: "List the workspaces: hostctl's, VS Code's, the devcontainer CLI's and DevPod's",
		RunE: a.withHost(func(ctx context.Context, host *workspace.Host, _ []string) error {
			reports, err := host.List(ctx, a.console(ctx, false))
			if err != nil {
				return err
			}
			return show(a, reports, func(out io.Writer) { a.printList(out, reports) })
		}),
	}
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status [NAME]", Short: "Describe a workspace, and how to fetch its work"}
	return a.withWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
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
	return a.withWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		report, err := host.Start(ctx, w, *ide, a.console(ctx, *trusting))
		if err != nil {
			return err
		}
		return a.showReady(report, *ide)
	})
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop [NAME]", Short: "Stop a workspace; its files stay"}
	return a.withWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		report, err := host.Stop(ctx, w, a.console(ctx, false))
		if err != nil {
			return err
		}
		return show(a, report, func(out io.Writer) { fmt.Fprintf(out, "Stopped %s.\n", w.Name) })
	})
}

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete [NAME]", Aliases: []string{"rm"}, Short: "Delete a workspace; a folder of yours is never touched"}
	force := cmd.Flags().BoolP("force", "f", false, "Delete a clone even if it has work that was not taken or pushed")
	return a.withWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		deletion, err := host.Delete(ctx, w, *force, a.console(ctx, false))
		if err != nil {
			return err
		}
		if _, err := a.stopForwards(ctx, w.Name); err != nil {
			return err
		}
		return show(a, deletion, func(out io.Writer) { fmt.Fprintln(out, deletion) })
	})
}
