package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/tools"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

type serveFlags struct {
	transport, addr  string
	sources, origins []string
}

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve the devpod_* tools over MCP, so that a model can manage workspaces", Args: cobra.NoArgs,
		Example: "  hostctl serve --allow-source ~/code\n  hostctl serve --transport http-streams --addr 8080",
	}
	cmd.Flags().StringVar(&flags.transport, "transport", "", "`stdio` (the default), sse or http-streams; or set MCP_TRANSPORT")
	cmd.Flags().StringVar(&flags.addr, "addr", "", "The `PORT` on loopback (default 8080), or HOST:PORT; or set MCP_ADDR")
	cmd.Flags().StringArrayVar(&flags.sources, "allow-source", nil, "Let clients make workspaces from folders under `DIR` (repeatable)")
	cmd.Flags().StringArrayVar(&flags.origins, "allow-origin", nil, "Let pages from this `ORIGIN` call the server (repeatable)")
	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, _ []string) error { return a.serve(ctx, host, flags) })
	return cmd
}

func (a *app) serve(ctx context.Context, host *workspace.Host, flags serveFlags) error {
	template := workspace.Request{FallbackImage: a.environment.Image, NeverPull: a.environment.Pull == "never"}
	for _, source := range flags.sources {
		folder, err := clone.Resolve(source)
		if err != nil {
			return fault.New(fault.InvalidArgument, "--allow-source: %w", err).Next("Give a folder that exists.")
		}
		template.Allowed = append(template.Allowed, folder)
	}
	// As with the DevPod MCP server, new workspaces go to DevPod if it is installed.
	if info := a.devpod.Info(); info.NotInstalled == nil {
		template.Backend = info.Name
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	service := &tools.Service{Host: host, Providers: a.devpod, Template: template, Lifetime: ctx}
	defer service.Wait()
	server := mcpserver.New(mcpserver.Options{
		Name: "hostctl", Rewrite: tools.MethodAsTool, Log: log,
		ToolSet: mcpserver.ToolSet{
			Tools:        service.Tools(),
			Instructions: fmt.Sprintf("These tools manage development containers. A source is a git URL or a folder under one of %q.", template.Allowed),
		},
	})

	switch transport := cmp.Or(flags.transport, a.environment.Transport); transport {
	case "stdio":
		return server.ServeStdio(ctx)
	case "sse", "http-streams":
		return a.serveHTTP(ctx, server, flags, log)
	default:
		return fault.New(fault.InvalidArgument, "%q is not a transport", transport).Next("Use stdio, sse or http-streams.")
	}
}

// serveHTTP serves both HTTP transports, whichever was named. They always need a token, because
// the server controls Docker, and so the host.
func (a *app) serveHTTP(ctx context.Context, server *mcpserver.Server, flags serveFlags, log *slog.Logger) error {
	options := mcpserver.HTTPOptions{AllowOrigins: flags.origins, Wrap: tools.SessionInQuery}
	where := "BULKHEAD_TOKEN"
	if fixed := a.environment.Token; fixed == "" {
		data, err := a.dataDir()
		if err != nil {
			return err
		}
		where = filepath.Join(data, "token")
		options.Token = mcpserver.TokenFile(where).Load
	} else if mcpserver.ValidToken(fixed) {
		options.Token = func() (string, error) { return fixed, nil }
	} else {
		return fault.New(fault.InvalidSetting, "BULKHEAD_TOKEN cannot stand in a URL").Next("Use only letters, digits and -_.~+=.")
	}
	options.TokenHelp = "The log of `hostctl serve` says where its token is."
	token, err := options.Token()
	if err != nil {
		return err
	}

	listener, err := mcpserver.Listen(withLoopback(cmp.Or(flags.addr, a.environment.Addr)), "--addr")
	if err != nil {
		return err
	}
	log.Info("serving", "address", listener.Addr().String(), "tokenIn", where)
	if isTerminal(os.Stdout) {
		access := contract.NewAccess("http://"+listener.Addr().String(), token)
		fmt.Printf("Streamable HTTP  %s\nHTTP+SSE         %s\n", access.MCP, access.SSE)
	}
	return server.ServeListener(ctx, listener, options)
}

// withLoopback puts a bare port on loopback.
func withLoopback(address string) string {
	if !strings.Contains(address, ":") {
		return "127.0.0.1:" + address
	}
	return address
}

// healthCommand is the health check of hostctl's image, whose base then needs no HTTP client.
func (a *app) healthCommand() *cobra.Command {
	return &cobra.Command{Use: "health", Hidden: true, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		if a.environment.Transport == "stdio" {
			return nil
		}
		// Unlike the default transport, a new one ignores HTTP_PROXY.
		client := http.Client{Transport: &http.Transport{}, Timeout: a.environment.Timeout}
		response, err := client.Get("http://" + withLoopback(a.environment.Addr) + "/health")
		if err != nil {
			return fault.New(program.Unavailable, "the server does not answer: %w", err).Next("Read its log.")
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fault.New(program.Failed, "the server answers %s", response.Status).Next("Read its log.")
		}
		return nil
	}}
}

var serveFlag = regexp.MustCompile(`^--?(transport|addr)(=|$)`)

// legacyArgs accepts the DevPod MCP server's command line, which has no subcommand
// and whose flags have one dash. Its clients may also start it with no
// arguments at all, on a pipe.
func legacyArgs(args []string) []string {
	bare := len(args) == 0 && (os.Getenv("MCP_TRANSPORT") != "" || !isCharacterDevice(os.Stdin))
	if bare || (len(args) > 0 && serveFlag.MatchString(args[0])) {
		args = slices.Insert(args, 0, "serve")
	}
	for i, arg := range args {
		if args[0] == "serve" && serveFlag.MatchString(arg) && arg[1] != '-' {
			args[i] = "-" + arg
		}
	}
	return append([]string{}, args...) // The copy is never nil, which would make cobra read os.Args.
}

func isCharacterDevice(file *os.File) bool {
	info, err := file.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0
}
