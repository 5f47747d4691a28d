package cli

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"bulkhead/agent/internal/app/config"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

const aibdHelp = `With no command, bulkhead takes the aibd server's command line: the flags below,
--allowedDirectories=DIR (required, repeatable), --enableShellExecTool and
--initialMode=MODE, in camelCase or kebab-case. It also takes the flags of serve.`

// aibdFlags are the flags of aibd, an older MCP server that Bulkhead replaces. Its other flags
// are aliases of our settings.
type aibdFlags struct {
	stdio, http, rest  bool
	httpPort, restPort uint16
}

// addAibdFlags makes the root command accept aibd's command line, and serve if it is given any
// flag.
func addAibdFlags(root *cobra.Command) {
	var aibd aibdFlags
	flags := withSettings(root, aibd.run).Flags()
	root.Args = nil // This lets cobra suggest a command for a mistyped one.
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })

	flags.BoolVar(&aibd.stdio, "enableStdioTransport", true, "Serve MCP on stdin and stdout")
	flags.BoolVar(&aibd.http, "enableHttpTransport", false, "Serve MCP over HTTP, at /sse and /mcp")
	flags.Uint16Var(&aibd.httpPort, "mcpHttpPort", contract.DefaultPort, "The loopback `PORT` for MCP")
	flags.BoolVar(&aibd.rest, "enableRestServer", false, "Serve the REST API")
	flags.Uint16Var(&aibd.restPort, "restHttpPort", contract.DefaultPort+1, "The loopback `PORT` for REST")

	spellings := map[string]string{"alloweddirectories": "root", "enableshellexectool": "shell", "initialmode": "mode"}
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			spellings[strings.ToLower(flag.Name)] = flag.Name
		}
	})
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if known, ok := spellings[strings.ToLower(strings.ReplaceAll(name, "-", ""))]; ok {
			name = known
		}
		return pflag.NormalizedName(name)
	})

	serve := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.NFlag() == 0 {
			return cmd.Help()
		}
		return serve(cmd, args)
	}
}

func (f *aibdFlags) run(cmd *cobra.Command, settings config.Settings) error {
	if len(settings.Roots) == 0 {
		return fault.New(fault.InvalidSetting, "no directory is allowed").Next("Give --allowedDirectories=DIR, or a command such as `bulkhead serve`.")
	}
	if !f.stdio && !f.http && !f.rest {
		return fault.New(fault.InvalidSetting, "every transport is off").Next("Give --enableHttpTransport or --enableRestServer, or leave stdio on.")
	}
	if !f.http && !f.rest {
		return withAgent(cmd, settings, unsavedMode, f.serve)
	}
	return withAgent(cmd, settings, serverMode, f.serve)
}

func (f *aibdFlags) serve(ctx context.Context, a *agent) error {
	servers, ctx := errgroup.WithContext(ctx)
	mcpOnly, restOnly := a.httpOptions(), a.httpOptions()
	mcpOnly.REST, restOnly.NoMCP = nil, true
	host, _, _ := net.SplitHostPort(a.settings.Listen) // Package config has validated the address.
	for _, web := range []struct {
		on      bool
		port    uint16
		flag    string
		options mcpserver.HTTPOptions
	}{{f.http, f.httpPort, "--mcpHttpPort", mcpOnly}, {f.rest, f.restPort, "--restHttpPort", restOnly}} {
		if !web.on {
			continue
		}
		listener, err := mcpserver.Listen(net.JoinHostPort(host, strconv.Itoa(int(web.port))), web.flag)
		if err != nil {
			servers.Go(func() error { return err }) // This stops the other port's server before the agent closes.
			return servers.Wait()
		}
		a.log.Info("serving; `bulkhead url` prints the token", "address", listener.Addr().String(), "mcp", !web.options.NoMCP, "rest", web.options.REST != nil)
		servers.Go(func() error { return a.server.ServeListener(ctx, listener, web.options) })
	}
	if f.stdio {
		// The HTTP servers keep running after stdin ends, because stdin is closed when a
		// container starts this command in the background.
		servers.Go(func() error { return a.server.ServeStdio(ctx) })
	}
	return servers.Wait()
}
