package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/bridge"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// retryInterval is how often a bridge looks for a workspace that was down when its client started.
const retryInterval = 2 * time.Second

const toolsHelp = "The `SET` of tools to ask for: coding, or default for those that the agent's settings list"

func (a *app) mcpCommand() *cobra.Command {
	var set string
	cmd := &cobra.Command{
		Use:     "mcp [NAME]",
		Short:   "Be a client's stdio server, bridged to a workspace's agent",
		Example: "  claude mcp add app -- hostctl mcp app --tools coding",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: a.completeName(0),
		RunE: a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
			if err := contract.CheckToolSet(set); err != nil {
				return err
			}
			target := &tracker{host: host, args: args}
			defer target.close()
			// A wrong name is fatal. An engine that is down is not, since it may start later.
			if _, err := target.find(ctx); fault.CodeOf(err) == fault.NotFound || fault.CodeOf(err) == fault.InvalidArgument {
				return err
			}
			connect := func(ctx context.Context, w workspace.Workspace) (*guest.Stream, error) {
				return host.Connect(ctx, w, set)
			}
			stdio := bridge.Stdio{Dial: target.dial(connect), Timeout: host.Limits.Query, Retry: retryInterval}
			return stdio.Run(ctx, os.Stdin, os.Stdout)
		}),
	}
	cmd.Flags().StringVar(&set, "tools", contract.DefaultTools, toolsHelp)
	return cmd
}

func (a *app) configCommand() *cobra.Command {
	var clients []string
	for _, client := range contract.Clients() {
		clients = append(clients, string(client))
	}
	cmd := &cobra.Command{
		Use:     "config CLIENT [NAME]",
		Short:   "Print the configuration that connects a client",
		Example: "  hostctl config cursor\n  hostctl config claude-code api --url",
		Long:    fmt.Sprintf("Print the configuration that connects a client.\nCLIENT is one of %v.", clients),
		Args:    cobra.RangeArgs(1, 2), ValidArgsFunction: a.completeChoiceThenName(clients),
	}
	byURL := cmd.Flags().Bool("url", false, "Use the forwarded URL in place of the stdio bridge")
	set := cmd.Flags().String("tools", contract.CodingTools, toolsHelp)
	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
		if err := contract.CheckToolSet(*set); err != nil {
			return err
		}
		w, err := find(ctx, host, args[1:])
		if err != nil {
			return err
		}
		v, err := a.describe(workspace.Report{Workspace: w}, "")
		connection := contract.Connection{Name: contract.ServerName(w.Name), Command: v.Command}
		if err == nil && *byURL {
			var route forwarding
			route, err = planForward(ctx, host, w, 0, 0)
			connection.URL = route.MCP
		}
		if err != nil {
			return err
		}
		snippet, err := contract.Client(args[0]).Snippet(connection.WithTools(*set))
		if err != nil {
			return err
		}
		return show(a, snippet, func(out io.Writer) {
			if *byURL {
				fmt.Fprintf(a.log, "The URL works while `hostctl forward %s --detach` runs.\n", w.Name)
			}
			fmt.Fprintf(a.log, "%s:\n", snippet.Where)
			fmt.Fprintln(out, snippet.Text)
		})
	})
	return cmd
}
