package cli

import (
	"context"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/tools"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/mcpserver"
)

// packagesCommand is the MCP server that `run --allow-packages` gives to a CLI.
func (a *app) packagesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "packages NAME RECORD", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
			set := mcpserver.ToolSet{Tools: []mcpserver.Tool{tools.InstallPackages(host, args[0], args[1])}}
			return mcpserver.New(mcpserver.Options{Name: "packages", ToolSet: set}).ServeStdio(ctx)
		}),
	}
}
