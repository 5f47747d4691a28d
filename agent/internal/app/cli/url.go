package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

type urlFlags struct {
	base, client, tools string
	rotate, json        bool
}

func urlCommand() *cobra.Command {
	var flags urlFlags
	cmd := withSettings(&cobra.Command{
		Use:     "url",
		Short:   "Print the URL and the token, and how to connect a client",
		Example: "  bulkhead url --client codex\n  bulkhead url --base http://localhost:49152    for a port that an editor has forwarded",
	}, flags.run, "listen", "no-auth", "state-dir")
	cmd.Flags().StringVar(&flags.base, "base", "", "The `URL` that the agent's port is forwarded to")
	cmd.Flags().StringVar(&flags.client, "client", "", "Print only the configuration for this `CLIENT`: claude-code, vscode, cursor, codex or gemini")
	cmd.Flags().StringVar(&flags.tools, "tools", contract.DefaultTools, "The `SET` of tools that the URLs ask for: default or coding")
	cmd.Flags().BoolVar(&flags.rotate, "rotate", false, "Replace the token first; the old URL stops working")
	cmd.Flags().BoolVar(&flags.json, "json", false, "Print JSON")
	return cmd
}

func (f *urlFlags) run(cmd *cobra.Command, settings config.Settings) error {
	if u, err := url.Parse(f.base); f.base != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery+u.Fragment != "") {
		return fault.New(fault.InvalidArgument, "--base cannot be %q", f.base).Next("Give a URL such as http://localhost:3001.")
	}
	if err := contract.CheckToolSet(f.tools); err != nil {
		return err
	}
	if f.client != "" { // Check the name before rotating the token, which cannot be undone.
		if _, err := contract.Client(f.client).Snippet(contract.Connection{URL: "any"}); err != nil {
			return err
		}
	}
	dir, err := becomeDaemonUser(settings)
	if err != nil {
		return err
	}
	at, err := findEndpoint(cmd, settings, dir)
	if err == nil && f.rotate {
		at.token, err = rotateToken(dir, at.token)
	}
	if err != nil {
		return err
	}
	access, err := accessFor(cmp.Or(strings.TrimRight(f.base, "/"), baseURL(at.address)), at.token, at.strict, dir)
	if err != nil {
		return err
	}

	access, out := access.WithTools(f.tools), cmd.OutOrStdout()
	switch {
	case f.client != "":
		snippet, err := contract.Client(f.client).Snippet(contract.Connection{Name: "bulkhead", URL: access.MCP})
		if err != nil {
			return err
		}
		if f.json {
			return json.NewEncoder(out).Encode(snippet)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s:\n", snippet.Where)
		fmt.Fprintln(out, snippet.Text)
	case f.json:
		return json.NewEncoder(out).Encode(access)
	default:
		printAccess(out, access)
	}
	return nil
}

// endpoint is what the URLs of an agent are made from.
type endpoint struct {
	address, token string
	strict         bool
}

// findEndpoint returns the endpoint of the running daemon. Failing that, it
// returns that of a running `bulkhead serve`, or else the one that a server would have with
// these settings.
func findEndpoint(cmd *cobra.Command, settings config.Settings, dir statedir.Dir) (endpoint, error) {
	if !daemon.Running(dir) {
		if err := dir.Prepare(); err != nil {
			return endpoint{}, err
		}
		if server, ok := findServer(cmd, settings, dir); ok {
			token, err := serverToken(server, settings, dir)
			return endpoint{server.Address, token, server.Strict}, err
		}
		token, err := httpToken(settings, dir)
		if err == nil { // A user who cannot read the token cannot tell whether a daemon runs.
			fmt.Fprintln(cmd.ErrOrStderr(), "No daemon is running; this is for `bulkhead serve` or `bulkhead start` with the same settings.")
		}
		return endpoint{settings.Listen, token, settings.Strict}, err
	}
	conn, err := daemon.Dial(dir, daemon.Request{})
	if err != nil {
		return endpoint{}, err
	}
	defer conn.Close()
	if cause := conn.Status.ListenError; cause != "" {
		return endpoint{}, fault.New(mcpserver.CannotListen, "the daemon has no URL: %s", strings.TrimSuffix(cause, ".")).Next("Then run `bulkhead stop` and `bulkhead start`.")
	}
	return endpoint{conn.Status.Listen, conn.HTTPToken, conn.Settings.Strict}, nil
}

// findServer chooses among the running foreground servers: by its port if
// --listen is given, and otherwise the one that serves the current directory, or any.
func findServer(cmd *cobra.Command, settings config.Settings, dir statedir.Dir) (statedir.Server, bool) {
	servers := dir.Servers()
	if cmd.Flags().Changed("listen") || os.Getenv("BULKHEAD_LISTEN") != "" {
		servers = slices.DeleteFunc(servers, func(s statedir.Server) bool { return portOf(s.Address) != portOf(settings.Listen) })
	}
	if len(servers) == 0 {
		return statedir.Server{}, false
	}
	cwd, _ := filepath.Abs(".") // Without a current directory, any server will do.
	chosen := servers[max(0, slices.IndexFunc(servers, func(s statedir.Server) bool {
		return slices.ContainsFunc(s.Roots, func(root string) bool { return roots.Within(root, cwd) })
	}))]
	if len(servers) > 1 {
		fmt.Fprintf(cmd.ErrOrStderr(), "%d servers are running, and this is the one for %s. Choose another with --listen.\n", len(servers), text.QuoteAll(chosen.Roots))
	}
	return chosen, true
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // The address was validated, or came from a listener.
	return port
}

func serverToken(server statedir.Server, settings config.Settings, dir statedir.Dir) (string, error) {
	if settings.NoAuth = server.NoAuth; !server.CustomToken {
		settings.Token = ""
	} else if settings.Token == "" && !server.NoAuth {
		return "", fault.New(fault.InvalidSetting, "the server at %s was given its token, which is not stored", server.Address).
			Next("Run this with the same BULKHEAD_TOKEN.")
	}
	return httpToken(settings, dir)
}

func rotateToken(dir statedir.Dir, inUse string) (string, error) {
	file := daemon.TokenFile(dir)
	if generated, _ := file.Load(); generated != inUse {
		return "", fault.New(fault.InvalidArgument, "the agent does not use a generated token, so there is none to rotate").
			Next("Change BULKHEAD_TOKEN, or drop --no-auth, and restart the agent.")
	}
	if err := errors.Join(file.Rotate(), dashboardKey(dir).Rotate()); err != nil {
		return "", err
	}
	return file.Load()
}

// baseURL returns the URL at which a client on this machine reaches a listening address.
func baseURL(address string) string {
	host, port, _ := net.SplitHostPort(address) // The address was validated, or came from a listener.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

func printAccess(out io.Writer, access contract.Access) {
	claude, _ := contract.ClaudeCode.Snippet(contract.Connection{Name: "bulkhead", URL: access.MCP}) // This cannot fail for Claude Code.
	fmt.Fprintf(out, "Connect Claude Code:\n\n  %s\n\nStreamable HTTP  %s\nHTTP+SSE         %s\nDashboard        %s\n", claude.Text, access.MCP, access.SSE, access.Dashboard)
	if access.Token != "" {
		fmt.Fprintf(out, "Token            %s\n", access.Token)
	}
	self := "bulkhead"
	if _, err := exec.LookPath(self); err != nil { // It is not on the PATH under `make run`, for example.
		self = os.Args[0]
	}
	fmt.Fprintf(out, "\nFor other clients: %s url --client vscode|cursor|codex|gemini\n", self)
}
