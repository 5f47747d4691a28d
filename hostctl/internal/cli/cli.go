// Package cli is hostctl's command line. Results go to standard output, as text
// or with --json, and progress and errors go to standard error.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/trust"
	"bulkhead/hostctl/internal/workspace"
)

// hostctl's exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitNotFound    = 3
	exitRefused     = 4
	exitUnavailable = 5
	// exitNotRun keeps hostctl's own failures apart from those of `exec`'s command.
	exitNotRun      = 125
	exitInterrupted = 130
	exitClosedPipe  = 141
)

// exitCode ends the program with that code and no message.
type exitCode int

func (c exitCode) Error() string { return "exit status " + strconv.Itoa(int(c)) }

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Ctrl-C also ends the program that hostctl is piped into. Dying of that
	// would leave a creation half made.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	app := &app{}
	root := app.rootCommand()
	root.SetArgs(asServe(args))
	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if errors.Is(err, syscall.EPIPE) {
		return exitClosedPipe
	}
	code := exitCodeOf(err)
	switch {
	case ctx.Err() != nil:
		code, err = exitInterrupted, interrupted(err)
	case !app.understood:
		code, err = exitUsage, fault.New(fault.InvalidArgument, "%w", err).Next("See `%s --help`.", cmd.CommandPath())
	case cmd.Name() == "exec":
		code = exitNotRun
	}
	fmt.Fprintln(os.Stderr, "hostctl:", err)
	if app.json {
		type failure struct {
			Code    fault.Code `json:"code"`
			Message string     `json:"message"`
		}
		_ = printJSON(os.Stdout, struct { // The error has been shown already.
			Error failure `json:"error"`
		}{failure{fault.CodeOf(err), err.Error()}})
	}
	return code
}

// interrupted keeps a failure to clean up, and otherwise only names the interruption.
func interrupted(err error) error {
	if fault.CodeOf(err) != fault.Internal {
		return err
	}
	return fault.New(fault.Cancelled, "interrupted").Next("Run the command again to finish.")
}

func exitCodeOf(err error) int {
	switch fault.CodeOf(err) {
	case fault.InvalidArgument, fault.InvalidSetting, devcontainer.Invalid:
		return exitUsage
	case fault.NotFound, workspace.NotRunning:
		return exitNotFound
	case fault.Denied, trust.Untrusted, workspace.UnsavedWork, clone.Exists:
		return exitRefused
	case program.Unavailable, program.TimedOut:
		return exitUnavailable
	default:
		return exitFailed
	}
}

var serveFlag = regexp.MustCompile(`^--?(transport|addr)(=|$)`)

// asServe accepts the DevPod MCP server's command line, which has no subcommand
// and whose flags have one dash. Its clients may also start it with no
// arguments at all, on a pipe.
func asServe(args []string) []string {
	bare := len(args) == 0 && (os.Getenv("MCP_TRANSPORT") != "" || !isCharacterDevice(os.Stdin))
	if bare || (len(args) > 0 && serveFlag.MatchString(args[0])) {
		args = slices.Insert(args, 0, "serve")
	}
	for i, arg := range args {
		if args[0] == "serve" && serveFlag.MatchString(arg) && arg[1] != '-' {
			args[i] = "-" + arg
		}
	}
	return append([]string{}, args...) // Given nil, cobra reads os.Args.
}

func isCharacterDevice(file *os.File) bool {
	info, err := file.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hostctl",
		Short: "Give a coding agent a container for any project, and connect your client to it",
		Example: `  hostctl up --shell                    a workspace for this folder
  hostctl up URL --branch fix/login     one for a clone, on a branch of its own
  hostctl config claude-code            connect a client`,
		Version:       contract.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		// Cobra runs no hook if it cannot read the command line.
		PersistentPreRunE: func(*cobra.Command, []string) error {
			a.understood = true
			return a.applyFlags()
		},
	}
	a.addFlags(root.PersistentFlags())
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Make a workspace:", []*cobra.Command{a.initCommand(), a.createCommand(), a.upCommand(), a.attachCommand()}},
		{"Manage it:", []*cobra.Command{a.listCommand(), a.statusCommand(), a.startCommand(), a.stopCommand(), a.deleteCommand(), a.logsCommand()}},
		{"Connect to it:", []*cobra.Command{a.configCommand(), a.mcpCommand(), a.forwardCommand(), a.execCommand()}},
		{"This machine:", []*cobra.Command{a.providerCommand(), a.serveCommand(), a.doctorCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.listenCommand(), a.healthCommand())
	return root
}

func printJSON[T any](to io.Writer, value T) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// show prints a result as JSON if that was asked for, and otherwise in words.
func show[T any](a *app, result T, inWords func(out io.Writer)) error {
	if a.json {
		return printJSON(os.Stdout, result)
	}
	inWords(os.Stdout)
	return nil
}
