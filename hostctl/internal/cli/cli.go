// Package cli is hostctl's command line. Results go to standard output, as text
// or with --json, and progress and errors go to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Ctrl-C also ends the program that hostctl is piped into. Dying of that
	// would leave a creation half made.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	app := &app{out: program.WithoutControls(os.Stdout), log: program.WithoutControls(os.Stderr)}
	root := app.rootCommand()
	root.SetArgs(asServe(args))
	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if program.IsClosedPipe(err) {
		return exitClosedPipe
	}
	code := exitCodeOf(err)
	switch {
	case ctx.Err() != nil:
		code, err = exitInterrupted, interrupted(err)
	case !app.understood:
		code, err = exitUsage, fault.New(fault.InvalidArgument, "%w", err).Next("See `%s --help`.", cmd.CommandPath())
	case cmd.Name() == "exec":
		code = exitCodeOfExec(err)
	}
	fmt.Fprintln(app.log, "hostctl:", err)
	if app.json {
		type failure struct {
			Code    fault.Code `json:"code"`
			Message string     `json:"message"`
		}
		_ = printJSON(app.out, struct { // The error has been shown already.
			Error failure `json:"error"`
		}{failure{fault.CodeOf(err), err.Error()}})
	}
	return code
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
		// Cobra runs no hook if it cannot read the command line, but leaves
		// flags that exclude each other until after it.
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmd.ValidateFlagGroups(); err != nil {
				return err
			}
			a.understood = true
			return a.applyFlags()
		},
	}
	a.addFlags(root.PersistentFlags())
	root.MarkFlagsMutuallyExclusive("docker-host", "docker-context")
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

// app holds what every command shares.
type app struct {
	// out and log are standard output and standard error without terminal control
	// codes, because much of what hostctl prints comes from a workspace.
	out, log   io.Writer
	json       bool
	understood bool
	// overrides are the flags that stand for variables.
	overrides   []override
	environment environment
}
