package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/contract"
)

func startCommand() *cobra.Command {
	var hold, portOptional bool
	cmd := withSettings(&cobra.Command{
		Use:     "start",
		Short:   "Start the supervised daemon, unless it is running",
		Example: "  bulkhead start --root . --shell",
	}, func(cmd *cobra.Command, settings config.Settings) error {
		if hold {
			return holdDaemon(cmd, settings)
		}
		return startDaemon(cmd.OutOrStdout(), settings, !portOptional)
	})
	cmd.Flags().BoolVar(&hold, "hold", false, "Then wait for a signal and stop the daemon, as a container's command must")
	cmd.Flags().BoolVar(&portOptional, "port-optional", false, "If the port is taken, serve only through the connect command")
	return cmd
}

func startDaemon(out io.Writer, settings config.Settings, needPort bool) error {
	dir, err := daemonStateDir(settings)
	if err != nil {
		return err
	}
	running := daemon.Running(dir)
	if running {
		dir, err = becomeDaemonUser(settings)
	} else if settings, err = settingsForNewAgent(settings); err == nil {
		dir, err = becomeWorkspaceUser(settings)
	}
	if err != nil {
		return err
	}
	status, err := daemon.Start(dir, settings, needPort)
	if err != nil {
		return err
	}
	if running {
		fmt.Fprintln(out, "The daemon was already running. To change its settings, run `bulkhead stop` first.")
	}
	printStatus(out, status)
	return nil
}

// startInSubprocess runs `bulkhead start` with this command's flags in a child process.
// Starting the daemon drops root, and this process must keep its user.
func startInSubprocess(cmd *cobra.Command, out io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	start := exec.Command(self, append([]string{"start", "--port-optional"}, config.FlagArgs(cmd.Flags())...)...)
	start.Stdout, start.Stderr = out, os.Stderr
	err = start.Run()
	if _, explained := errors.AsType[*exec.ExitError](err); explained {
		return exitCode(1)
	}
	return err
}

func holdDaemon(cmd *cobra.Command, settings config.Settings) error {
	ctx, stop := untilSignalled(cmd)
	defer stop()
	// The container stays up even if the daemon fails to start, so that the user can log in
	// and fix it.
	if err := startInSubprocess(cmd, cmd.OutOrStdout()); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "bulkhead: holding without a daemon:", err)
	}
	<-ctx.Done()
	return stopDaemon(cmd, settings)
}

func stopCommand() *cobra.Command {
	return withSettings(&cobra.Command{
		Use:     "stop",
		Short:   "Stop the daemon and the commands that it runs",
		Example: "  bulkhead stop",
	}, stopDaemon, "state-dir")
}

func stopDaemon(cmd *cobra.Command, settings config.Settings) error {
	dir, err := becomeDaemonUser(settings)
	if err != nil {
		return err
	}
	wasRunning, err := daemon.Stop(dir)
	if err == nil && wasRunning {
		fmt.Fprintln(cmd.OutOrStdout(), "The daemon has stopped.")
	} else if err == nil {
		fmt.Fprintln(cmd.OutOrStdout(), "No daemon was running.")
	}
	return err
}

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := withSettings(&cobra.Command{
		Use:     "status",
		Short:   "Say whether the daemon runs, and how; exit 3 if it does not",
		Example: "  bulkhead status --json",
	}, func(cmd *cobra.Command, settings config.Settings) error {
		dir, err := becomeDaemonUser(settings)
		var status contract.Status
		if err == nil && daemon.Running(dir) {
			status, err = daemon.QueryStatus(dir)
		}
		if err != nil {
			return err
		}
		if asJSON {
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(status)
		} else {
			printStatus(cmd.OutOrStdout(), status)
		}
		if err == nil && !status.Running {
			return exitCode(contract.ExitNotRunning)
		}
		return err
	}, "state-dir")
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print JSON")
	return cmd
}

func printStatus(out io.Writer, s contract.Status) {
	if !s.Running {
		fmt.Fprintln(out, "The daemon is not running. Start it with `bulkhead start`.")
		return
	}
	web, shell := s.Listen+" (`bulkhead url` prints the URL)", "on"
	if s.ListenError != "" {
		web = "off: " + s.ListenError
	}
	if !s.Shell {
		shell = `off (--shell, or the feature's option "shell", turns it on)`
	}
	fmt.Fprintf(out, "Bulkhead %s is running as %s (pid %d, since %s).\n  Roots  %s\n  Mode   %s\n  Shell  %s\n  HTTP   %s\n",
		s.Version, s.User, s.PID, s.Started.Format(time.DateTime), text.QuoteAll(s.Roots), s.Mode, shell, web)
}
