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
	return withSettings(&cobra.Command{
		Use:   "connect",
		Short: "Bridge stdin and stdout to the daemon, starting it if need be",
		Long:  "Bridge stdin and stdout to the daemon, so that all clients share one guard, mode and history.\nThe flags are for a daemon that has to be started; one that runs must already have them.",
	}, func(cmd *cobra.Command, settings config.Settings) error {
		conn, err := dialDaemon(cmd, settings)
		if err != nil {
			return err
		}
		defer conn.Close()
		// A client that asks for --read-only must not get a daemon that writes.
		if unmet := config.Unmet(cmd.Flags(), settings, conn.Settings); len(unmet) > 0 {
			return fault.New(fault.InvalidSetting, "the daemon is already running with a different setting of %s", strings.Join(unmet, ", ")).
				Next("Run `bulkhead stop` first, or use `bulkhead stdio` for a server of this client's own.")
		}
		if !bridge(conn) {
			return fault.New(daemon.NotRunning, "the daemon hung up").Next("Connect again; `bulkhead status` says whether it runs.")
		}
		return nil
	})
}

// dialDaemon connects to the daemon, starting it first if need be.
func dialDaemon(cmd *cobra.Command, settings config.Settings) (*daemon.Conn, error) {
	dir, err := daemonState(settings)
	if err == nil && !daemon.Running(dir) {
		err = startApart(cmd, io.Discard)
	}
	if err == nil {
		dir, err = enterDaemonState(settings)
	}
	if err != nil {
		return nil, err
	}
	return daemon.Dial(dir, credentials(os.Environ()))
}

// credentials picks the variables through which git and ssh reach the user's
// credentials. An editor sets them up in its terminals, after the daemon has started.
func credentials(environ []string) []string {
	names := []string{"SSH_AUTH_SOCK", "GPG_AGENT_INFO", "REMOTE_CONTAINERS_IPC", "GITHUB_TOKEN", "GITHUB_SERVER_URL"}
	return slices.DeleteFunc(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(names, name)
	})
}

// bridge copies both ways until the far end closes, and reports whether stdin
// had ended by then. The process is about to exit, which ends the copy from stdin.
func bridge(far interface {
	io.ReadWriter
	CloseWrite() error
}) (inputEnded bool) {
	var ended atomic.Bool
	go func() {
		_, err := io.Copy(far, os.Stdin)
		ended.Store(err == nil)
		_ = far.CloseWrite() // if it fails, the far end has closed
	}()
	_, _ = io.Copy(os.Stdout, far) // whichever side broke, the bridge is over
	return ended.Load()
}
