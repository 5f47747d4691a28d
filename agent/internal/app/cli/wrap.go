package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/cover"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// wrapFlagsVariable passes the flags of `bulkhead wrap` to its CLI's hooks, as a JSON array, so
// that a daemon which a hook has to start gets the same settings.
const wrapFlagsVariable = "BULKHEAD_WRAP_FLAGS"

func wrapCommand() *cobra.Command {
	var install, approve bool
	cmd := &cobra.Command{
		Use:   "wrap [flags] claude|codex|gemini [ARG...]",
		Short: "Start an agent's CLI with its built-in tools sandboxed, guarded, logged and undoable",
		Long: "Start an agent's CLI with its built-in tools sandboxed, guarded, logged and undoable.\n" +
			"The flags are for a daemon that has to be started; one that runs must already have them.",
		Example: "  bulkhead wrap --strict claude\n  sudo bulkhead wrap --install claude    cover plain claude and its editor extension",
		Args: func(cmd *cobra.Command, args []string) error {
			if approve {
				return cobra.NoArgs(cmd, args)
			}
			return cobra.MinimumNArgs(1)(cmd, args)
		},
	}
	cmd.Flags().SetInterspersed(false) // Flags after the CLI's name belong to the CLI.
	cmd.Flags().BoolVar(&install, "install", false, "As root, cover the named CLIs however they are started, and start none")
	cmd.Flags().BoolVar(&approve, "approve", false, "Let the CLIs act on this project's hooks and settings as they are now")
	cmd.MarkFlagsMutuallyExclusive("install", "approve")
	return withSettings(cmd, func(cmd *cobra.Command, settings config.Settings) error {
		switch args := cmd.Flags().Args(); {
		case install:
			return installCover(cmd, args)
		case approve:
			return approveSettings(cmd, settings)
		default:
			return startCovered(cmd, settings, args[0], args[1:])
		}
	})
}

func installCover(cmd *cobra.Command, names []string) error {
	self, err := os.Executable()
	for _, name := range names {
		var cli cover.CLI
		if err == nil {
			cli, err = cover.Named(name)
		}
		if err == nil {
			err = cli.Install(self)
		}
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is now covered, however it is started.\n", cli.Title)
		}
	}
	return err
}

func approveSettings(cmd *cobra.Command, settings config.Settings) error {
	client, cwd, err := coverClientHere(cmd, settings, "claude")
	if err != nil {
		return err
	}
	paths, err := client.Approvals.Approve(cwd)
	if err == nil && len(paths) == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "Nothing here needed approval.")
	} else if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Approved %s.\n", text.QuoteAll(paths))
	}
	return err
}

// startCovered replaces this process by the CLI, which is therefore no job of the daemon's and is never guarded.
func startCovered(cmd *cobra.Command, settings config.Settings, name string, args []string) error {
	client, cwd, err := coverClientHere(cmd, settings, name)
	if err != nil {
		return err
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return fault.New(fault.NotFound, "%s is not on the PATH", name).Next("Install %s in the container.", client.Title)
	}
	dir, _ := userStateDir(settings) // coverClientHere has found it.
	if args, err = client.Arguments(args, client.Agent, string(dir)); err != nil {
		return err
	}
	if err := client.Approvals.Check(client.CLI, cwd); err != nil {
		return err
	}
	conn, err := dialAsThisUser(cmd, settings, daemon.Request{})
	if err != nil {
		return err
	}
	_ = conn.Close() // Only its answer was needed.
	if err := checkDaemonHas(cmd, settings, conn); err != nil {
		return err
	}
	if p, _ := filepath.EvalSymlinks(cwd); !slices.ContainsFunc(conn.Status.Roots, func(root string) bool {
		root, _ = filepath.EvalSymlinks(root)
		return roots.Within(root, p)
	}) {
		return fault.New(fault.InvalidSetting, "the daemon serves %s, so nothing here could be changed", text.QuoteAll(conn.Status.Roots)).
			Next("Start %s there, or run `bulkhead stop` first.", client.Title)
	}
	flags := config.FlagArgs(cmd.Flags())
	if len(settings.Roots) == 0 || cmd.Flags().Changed("root") { // A hook may run in another directory.
		flags = slices.DeleteFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--root=") })
		for _, root := range conn.Settings.Roots {
			flags = append(flags, "--root="+root)
		}
	}
	encoded, _ := json.Marshal(flags) // Strings always encode.
	if err := os.Setenv(wrapFlagsVariable, string(encoded)); err != nil {
		return err
	}
	return syscall.Exec(program, append([]string{name}, args...), os.Environ())
}

// coverClientHere returns the client that the named CLI's hooks use, and the current directory.
func coverClientHere(cmd *cobra.Command, settings config.Settings, name string) (client cover.Client, cwd string, err error) {
	if client.CLI, err = cover.Named(name); err != nil {
		return client, "", err
	}
	dir, err := userStateDir(settings)
	if err == nil {
		err = dir.Prepare()
	}
	if err == nil {
		client.Agent, err = os.Executable()
	}
	if err == nil {
		cwd, err = os.Getwd()
	}
	client.Approvals = cover.Approvals(dir.Join("approved-settings"))
	client.Dial = func() (*net.UnixConn, error) {
		conn, err := dialAsThisUser(cmd, settings, daemon.Request{Cover: true})
		if err != nil {
			return nil, err
		}
		return conn.Socket(), nil
	}
	return client, cwd, err
}

// dialAsThisUser refuses another user's daemon, whose commands and the CLI could not use each other's files.
func dialAsThisUser(cmd *cobra.Command, settings config.Settings, request daemon.Request) (*daemon.Conn, error) {
	uid := os.Geteuid()
	conn, err := dialDaemon(cmd, settings, request)
	switch _, explained := errors.AsType[exitCode](err); {
	case explained:
		return nil, fault.New(daemon.NotRunning, "the daemon did not start, for the reason above").Next("Ask the user to mend that.")
	case err != nil:
		return nil, err
	case os.Geteuid() != uid:
		err = fault.New(cover.NotCovered, "the daemon runs as %s, and the CLI as root", conn.Status.User).Next("Start the CLI as that user.")
	case !conn.Status.Covers:
		err = fault.New(cover.NotCovered, "the running daemon is version %s, which cannot cover a CLI", conn.Status.Version).Next("Run `bulkhead stop`, and try again.")
	default:
		return conn, nil
	}
	_ = conn.Close()
	return nil, err
}
