package cli

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/internal/fault"
)

func connectCommand() *cobra.Command {
	return withToolSet(&cobra.Command{
		Use:     "connect",
		Short:   "Bridge stdin and stdout to the daemon, starting it if need be",
		Long:    "Bridge stdin and stdout to the daemon, so that all clients share one guard, mode and history.\nThe flags are for a daemon that has to be started; one that runs must already have them.\nThe exception is --tools coding, which chooses the tools of this connection only.",
		Example: "  claude mcp add app -- bulkhead connect --tools coding",
	}, func(cmd *cobra.Command, settings config.Settings, set string) error {
		conn, err := dialDaemon(cmd, settings, daemon.Request{Env: credentialVariables(os.Environ()), ToolSet: set})
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := checkDaemonHas(cmd, settings, conn); err != nil {
			return err
		}
		if set != "" && !slices.Contains(conn.Status.ToolSets, set) {
			return fault.New(fault.InvalidSetting, "the running daemon is version %s, which has no %s set", conn.Status.Version, set).
				Next("Run `bulkhead stop`, and connect again.")
		}
		if !copyStdio(conn) {
			return fault.New(daemon.NotRunning, "the daemon hung up").Next("Connect again; `bulkhead status` says whether it runs.")
		}
		return nil
	})
}

// dialDaemon connects to the daemon, starting it first if need be.
func dialDaemon(cmd *cobra.Command, settings config.Settings, request daemon.Request) (*daemon.Conn, error) {
	dir, err := daemonStateDir(settings)
	if err == nil && !daemon.Running(dir) {
		err = startInSubprocess(cmd, io.Discard)
	}
	if err == nil {
		dir, err = becomeDaemonUser(settings)
	}
	if err != nil {
		return nil, err
	}
	return daemon.Dial(dir, request)
}

// checkDaemonHas compares this command's flags with the daemon's settings. A client that asks for
// --read-only must not get a daemon that writes.
func checkDaemonHas(cmd *cobra.Command, settings config.Settings, conn *daemon.Conn) error {
	if unmet := config.DifferingFlags(cmd.Flags(), settings, conn.Settings); len(unmet) > 0 {
		return fault.New(fault.InvalidSetting, "the daemon is already running with a different setting of %s", strings.Join(unmet, ", ")).
			Next("Run `bulkhead stop` first, or use `bulkhead stdio` for a server of this client's own.")
	}
	return nil
}

// credentialVariables picks the variables through which git and ssh reach the user's
// credentials. An editor sets them up in its terminals, after the daemon has started.
func credentialVariables(environ []string) []string {
	names := []string{"SSH_AUTH_SOCK", "GPG_AGENT_INFO", "REMOTE_CONTAINERS_IPC", "GITHUB_TOKEN", "GITHUB_SERVER_URL"}
	return slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(names, name)
	})
}

// copyStdio copies stdin to conn and conn to stdout until the peer closes, and reports whether
// stdin had ended by then. The goroutine that reads stdin ends with the process, which is
// about to exit.
func copyStdio(conn interface {
	io.ReadWriter
	CloseWrite() error
}) (inputEnded bool) {
	var ended atomic.Bool
	go func() {
		_, err := io.Copy(conn, os.Stdin)
		ended.Store(err == nil)
		_ = conn.CloseWrite() // If this fails, the peer has already closed.
	}()
	_, _ = io.Copy(os.Stdout, conn) // An error on either side ends the copy just as EOF does.
	return ended.Load()
}
