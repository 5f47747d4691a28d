package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/cover"
	"bulkhead/agent/internal/app/tools"
)

// exitBlocked is the exit code with which a hook refuses a call. Any other failure would let the call go ahead.
const exitBlocked = 2

// hookArguments returns the command line of `bulkhead hook` if this process was started for a
// covered CLI, under whichever name.
func hookArguments(name string, args []string) ([]string, bool) {
	switch {
	case name == cover.PrefixName && len(args) == 1:
		args = []string{"hook", "claude", "--run", args[0]}
	case name == cover.StartName:
		args = []string{"hook", "claude", "--start"}
	case len(args) == 0 || args[0] != "hook":
		return nil, false
	}
	var flags []string
	_ = json.Unmarshal([]byte(os.Getenv(wrapFlagsVariable)), &flags) // It is unset if the CLI was not started by wrap.
	return slices.Concat(args, flags), true
}

func hookCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "hook CLI", Hidden: true, Args: cobra.ExactArgs(1)}
	script := cmd.Flags().String("run", "", "Run this `SCRIPT` for the CLI")
	start := cmd.Flags().Bool("start", false, "Check the project of the CLI that is starting")
	withSettings(cmd, func(cmd *cobra.Command, settings config.Settings) error {
		client, cwd, err := coverClientHere(cmd, settings, cmd.Flags().Arg(0))
		switch {
		case err != nil:
			return err
		case *start: // Claude Code runs this in /, and takes what it prints for more settings.
			fmt.Fprintln(cmd.OutOrStdout(), "{}")
			project, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", os.Getppid()))
			return cmp.Or(err, client.Approvals.Check(client.CLI, project))
		case !cmd.Flags().Changed("run"):
			return client.Hook(cmd.InOrStdin(), cmd.OutOrStdout())
		case client.Name == "claude" && cover.IsClaudesOwnCommand(*script):
			if err := client.Approvals.Check(client.CLI, cwd, os.Getenv("CLAUDE_PROJECT_DIR")); err != nil {
				fmt.Fprintln(os.Stderr, "bulkhead: this was not run:", err)
				return exitCode(1) // A Stop hook that exits with exitBlocked would keep the model going for ever.
			}
			return syscall.Exec("/bin/sh", []string{"sh", "-c", *script}, os.Environ())
		}
		code, err := client.Run(*script)
		return cmp.Or(err, error(exitCode(code)))
	})
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, exited := errors.AsType[exitCode](err); err == nil || exited {
			return err
		}
		fmt.Fprintln(os.Stderr, "bulkhead:", tools.Names().Apply(err))
		return exitCode(exitBlocked)
	}
	return cmd
}

// coverService returns what answers the hooks of covered CLIs. Call it before the agent serves.
func (a *agent) coverService() (*cover.Service, error) {
	view, err := a.roots.Widen(tempDirs())
	service := &cover.Service{
		Server: a.server, Mode: a.mode, Roots: view, Runner: a.runner, Sandbox: a.sandbox, History: a.history,
		Stores: a.strict.stores, Hide: a.settings.Hide, StateDir: string(a.state),
	}
	if a.settings.Strict {
		service.Secrets = a.strict
	}
	return service, err
}
