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

// aibd is that server's command line, apart from the flags that are ours under other names.
type aibd struct {
	stdio, http, rest  bool
	httpPort, restPort uint16
}

// acceptAibd makes the root command itself a server when it is given flags.
func acceptAibd(root *cobra.Command) {
	var line aibd
	flags := withSettings(root, line.run).Flags()
	root.Args = nil // so that cobra suggests a command for a mistyped one
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })

	flags.BoolVar(&line.stdio, "enableStdioTransport", true, "Serve MCP on stdin and stdout")
	flags.BoolVar(&line.http, "enableHttpTransport", false, "Serve MCP over HTTP, at /sse and /mcp")
	flags.Uint16Var(&line.httpPort, "mcpHttpPort", contract.DefaultPort, "The loopback `PORT` for MCP")
	flags.BoolVar(&line.rest, "enableRestServer", false, "Serve the REST API")
	flags.Uint16Var(&line.restPort, "restHttpPort", contract.DefaultPort+1, "The loopback `PORT` for REST")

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

func (l *aibd) run(cmd *cobra.Command, settings config.Settings) error {
	if len(settings.Roots) == 0 {
		return fault.New(fault.InvalidSetting, "no directory is allowed").Next("Give --allowedDirectories=DIR, or a command such as `bulkhead serve`.")
	}
	if !l.stdio && !l.http && !l.rest {
		return fault.New(fault.InvalidSetting, "every transport is off").Next("Give --enableHttpTransport or --enableRestServer, or leave stdio on.")
	}
	if !l.http && !l.rest {
		return withAgent(cmd, settings, unsavedMode, l.serve)
	}
	return withAgent(cmd, settings, serverMode, l.serve)
}

func (l *aibd) serve(ctx context.Context, a *agent) error {
	servers, ctx := errgroup.WithContext(ctx)
	mcpOnly, restOnly := a.httpOptions(), a.httpOptions()
	mcpOnly.REST, restOnly.NoMCP = nil, true
	host, _, _ := net.SplitHostPort(a.settings.Listen) // validated
	for _, web := range []struct {
		on      bool
		port    uint16
		flag    string
		options mcpserver.HTTPOptions
	}{{l.http, l.httpPort, "--mcpHttpPort", mcpOnly}, {l.rest, l.restPort, "--restHttpPort", restOnly}} {
		if !web.on {
			continue
		}
		listener, err := mcpserver.Listen(net.JoinHostPort(host, strconv.Itoa(int(web.port))), web.flag)
		if err != nil {
			servers.Go(func() error { return err }) // ends the other port's server before the agent closes
			return servers.Wait()
		}
		a.log.Info("serving; `bulkhead url` prints the token", "address", listener.Addr().String(), "mcp", !web.options.NoMCP, "rest", web.options.REST != nil)
		servers.Go(func() error { return a.server.ServeListener(ctx, listener, web.options) })
	}
	if l.stdio {
		// The ports outlive stdin, which is closed when a container starts this in the background.
		servers.Go(func() error { return a.server.ServeStdio(ctx) })
	}
	return servers.Wait()
}
