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

	"github.com/moby/term"
	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/backend"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Ctrl-C also ends the program that hostctl is piped into. The SIGPIPE that
	// follows must not kill hostctl while it rolls back a creation.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	_, _, stderr := term.StdStreams() // On Windows, this turns on escape sequences.
	return newApp(os.Stdout, stderr).run(ctx, legacyArgs(args))
}

// app holds what every command shares.
type app struct {
	// out and log are standard output and standard error without terminal control
	// codes, because much of what hostctl prints comes from a workspace.
	out, log io.Writer
	// progress is standard error as it is, so that a pull or a clone can draw its progress.
	progress io.Writer

	json bool
	// parsed is set once the command line has been accepted.
	parsed      bool
	overrides   []override
	environment environment

	// withBackends is installedBackends, except in tests. That function sets the fields below.
	withBackends func(workspace.Shared) (*workspace.Host, error)
	docker       backend.Docker
	devpod       backend.DevPod
	// backendFlags are the flags with which another hostctl process finds each backend, by its name.
	backendFlags map[string][]string
}

// failure is an error as --json prints it.
type failure struct {
	Code    fault.Code `json:"code"`
	Message string     `json:"message"`
}

func newApp(stdout, stderr io.Writer) *app {
	a := &app{out: program.WithoutControls(stdout), log: program.WithoutControls(stderr), progress: stderr}
	a.withBackends = a.installedBackends
	return a
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(a.out)
	root.SetErr(a.log)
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
	case !a.parsed:
		code, err = exitUsage, fault.New(fault.InvalidArgument, "%w", err).Next("See `%s --help`.", cmd.CommandPath())
	case cmd.Name() == "exec":
		code = exitCodeOfExec(err)
	}
	fmt.Fprintln(a.log, "hostctl:", err)
	if a.json {
		_ = printJSON(a.out, struct { // The error has been shown already.
			Error failure `json:"error"`
		}{failure{fault.CodeOf(err), err.Error()}})
	}
	return code
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hostctl",
		Short: "Give a coding agent a container for any project, and connect your client to it",
		Example: `  hostctl run claude                    Claude Code, confined to a clone of this folder
  hostctl up --shell                    a workspace for this folder
  hostctl up URL --branch fix/login     one for a clone, on a branch of its own
  hostctl config claude-code            connect a client`,
		Version:       contract.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		// Cobra skips this hook if it cannot parse the command line. It checks flags that exclude each
		// other only after the hook, so that check is done here first.
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmd.ValidateFlagGroups(); err != nil {
				return err
			}
			a.parsed = true
			return a.applyFlags()
		},
	}
	a.addFlags(root.PersistentFlags())
	root.MarkFlagsMutuallyExclusive("docker-host", "docker-context")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Hand over a task:", []*cobra.Command{a.runCommand()}},
		{"Make a workspace:", []*cobra.Command{a.initCommand(), a.createCommand(), a.upCommand(), a.attachCommand()}},
		{"Manage it:", []*cobra.Command{a.listCommand(), a.statusCommand(), a.startCommand(), a.stopCommand(), a.deleteCommand(), a.logsCommand(), a.netCommand()}},
		{"Review its work:", []*cobra.Command{a.diffCommand(), a.takeCommand()}},
		{"Connect to it:", []*cobra.Command{a.configCommand(), a.mcpCommand(), a.forwardCommand(), a.execCommand()}},
		{"This machine:", []*cobra.Command{a.providerCommand(), a.serveCommand(), a.doctorCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.listenCommand(), a.healthCommand(), a.packagesCommand())
	shortenSwitches(root)
	return root
}
