package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/internal/mcpserver"
)

func serveCommand() *cobra.Command {
	var printURL bool
	cmd := withSettings(&cobra.Command{
		Use:     "serve",
		Short:   "Serve over HTTP, in the foreground",
		Long:    "Serve Streamable HTTP at /mcp, HTTP+SSE at /sse, REST at /api, /metrics and the\ndashboard at /, on one port.\nEvery flag has a variable: --state-dir is BULKHEAD_STATE_DIR.",
		Example: "  bulkhead serve --root . --shell --listen 3002",
	}, func(cmd *cobra.Command, settings config.Settings) error {
		return withAgent(cmd, settings, serverMode, func(ctx context.Context, a *agent) error {
			return a.serveHTTP(ctx, cmd.OutOrStdout(), printURL || term.IsTerminal(int(os.Stdout.Fd())))
		})
	})
	cmd.Flags().BoolVar(&printURL, "print-url", false, "Print the URL with its token even if stdout is not a terminal")
	return cmd
}

func (a *agent) serveHTTP(ctx context.Context, out io.Writer, printURL bool) error {
	token, err := httpToken(a.settings, a.state)
	if err != nil {
		return err
	}
	listener, err := mcpserver.Listen(a.settings.Listen, "--listen")
	if err != nil {
		return err
	}
	address := listener.Addr().String()
	registration, err := a.state.RegisterServer(statedir.Server{
		Address: address, Roots: a.settings.Roots, NoAuth: a.settings.NoAuth, Strict: a.settings.Strict, CustomToken: a.settings.Token != "",
	})
	if err != nil {
		a.log.Warn("`bulkhead url` will not find this server", "error", err)
	}
	defer registration.Remove()
	a.log.Info("serving", "address", address, "roots", a.settings.Roots, "shell", a.settings.Shell, "mode", a.mode.Mode())
	if printURL {
		access, err := accessFor(baseURL(address), token, a.settings.Strict, a.state)
		if err != nil {
			return err
		}
		printAccess(out, access)
	} else if token != "" && a.settings.Token == "" {
		a.log.Info("`bulkhead url` prints the token")
	}
	return a.server.ServeListener(ctx, listener, a.httpOptions())
}

func stdioCommand() *cobra.Command {
	return withToolSet(&cobra.Command{
		Use:     "stdio",
		Short:   "Serve one client on stdin and stdout, with no daemon",
		Example: "  claude mcp add app -- bulkhead stdio --root . --shell --tools coding",
	}, func(cmd *cobra.Command, settings config.Settings, set string) error {
		return withAgent(cmd, settings, unsavedMode, func(ctx context.Context, a *agent) error {
			server, err := a.server.ForSet(set)
			if err != nil {
				return err
			}
			return server.ServeStdio(ctx)
		})
	})
}
