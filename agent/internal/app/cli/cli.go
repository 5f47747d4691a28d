// Package cli is the agent's command line. It loads the settings, wires the domain packages
// into a server, and formats the output for people.
//
// The wiring is in four files: agent.go opens and closes the parts, mcp.go builds the tools
// from them, http.go adds the routes, and record.go feeds the audit log and the metrics. Most
// of the other files hold one command each.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/app/tools"
	"bulkhead/internal/contract"
)

// exitUsage is the exit code for a command line that cannot be parsed.
const exitUsage = 2

// exitCode ends the program with that code and no message.
type exitCode int

func (c exitCode) Error() string { return "exit status " + strconv.Itoa(int(c)) }

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	if filepath.Base(args[0]) == shellName {
		return runShell(args[1:])
	}
	root := rootCommand()
	root.SetArgs(args[1:])
	if forHook, ok := hookArguments(filepath.Base(args[0]), args[1:]); ok {
		root.SetArgs(forHook)
	}
	understood := false // Cobra runs no hook if it cannot parse the command line.
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if !understood {
		fmt.Fprintf(os.Stderr, "bulkhead: %s\nSee `%s --help`.\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, "bulkhead:", tools.Names().Apply(err))
	return 1
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "bulkhead",
		Short: "Serve sandboxed file, git and shell tools to a coding agent, over MCP",
		Long:  "Serve sandboxed file, git and shell tools to a coding agent, over MCP.\n\n" + aibdHelp,
		Example: `  bulkhead serve --root . --shell     serve this directory over HTTP
  bulkhead connect                    be a client's stdio server, through the daemon
  bulkhead url                        show how to connect`,
		Version:       contract.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		serveCommand(), stdioCommand(), startCommand(), stopCommand(), statusCommand(), connectCommand(), urlCommand(), setenvCommand(),
		wrapCommand(), runCommand(), undoCommand(), diffCommand(), markCommand(), logCommand(), doctorCommand(),
		hookCommand(), relayCommand(), uplinkCommand(), superviseCommand(), workerCommand(),
	)
	addAibdFlags(root)
	shortenSwitches(root)
	return root
}

// withSettings adds the flags of the named settings to cmd, or those of all settings if none
// is named. When cmd runs, it loads the settings and passes them to run.
func withSettings(cmd *cobra.Command, run func(*cobra.Command, config.Settings) error, only ...string) *cobra.Command {
	config.AddFlags(cmd.Flags(), only...)
	cmd.Flags().SortFlags = false
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := config.Load(config.Sources{Flags: cmd.Flags(), Getenv: os.Getenv, File: contract.ConfigFile})
		if err != nil {
			return err
		}
		if dir, recorded := statedir.Workspace(contract.StateVolume); recorded && len(settings.Roots) == 0 {
			settings.Roots = []string{dir}
		}
		return run(cmd, settings)
	}
	return cmd
}

func logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// untilSignalled returns a context that is cancelled by SIGINT, SIGTERM or SIGHUP. It also
// catches SIGPIPE, so that a closed stdout does not kill the process before it has cleaned up.
func untilSignalled(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}
