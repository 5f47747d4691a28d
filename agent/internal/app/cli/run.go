package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/internal/fault"
)

// shellName is the name under which this binary takes a script as its one
// argument, as CLAUDE_CODE_SHELL_PREFIX needs.
const shellName = "bulkhead-shell"

// These are the exit codes for a command that never started. They follow env(1) and
// sysexits.h.
const (
	exitTryLater    = 75
	exitNotRunnable = 126
	exitNotFound    = 127
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run one command under the memory guard",
		Long: `Run one command under the memory guard, with its own streams, signals and exit
code and no sandbox. Workers that would not fit together take turns, and a
command that cannot fit is stopped (exit 137) and explained on stderr.

` + shellName + ` 'SCRIPT' does the same for a line of shell.`,
		Example: "  bulkhead run -- make -j8\n  bulkhead run --memory-budget 2g -- npm test",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false) // Flags after the command's name belong to the command.
	return withSettings(cmd, func(cmd *cobra.Command, settings config.Settings) error {
		return runGuarded(cmd.Context(), settings, cmd.Flags().Args())
	}, "memory-budget", "pace", "state-dir", "log-level")
}

// runShell is the main function of bulkhead-shell. It takes a script, or a shell's usual -c
// arguments so that it can serve as make's SHELL or npm's script-shell.
func runShell(args []string) int {
	switch {
	case len(args) == 1 && args[0] != "--help" && args[0] != "-c":
		args = []string{"-c", "--", args[0]}
	case len(args) < 2 || !strings.HasPrefix(args[0], "-"):
		fmt.Fprintf(os.Stderr, "Usage: %s 'SCRIPT'\nRuns one argument as a bash script under the memory guard. See `bulkhead run --help`.\n", shellName)
		return exitUsage
	}
	shell := "bash"
	if _, err := exec.LookPath(shell); err != nil {
		shell = "/bin/sh"
	}
	return Main(append([]string{"bulkhead", "run", "--", shell}, args...))
}

func runGuarded(ctx context.Context, settings config.Settings, argv []string) error {
	outcome, err := runWithGuard(ctx, settings, argv)
	if err != nil {
		return reportStartFailure(err)
	}
	if outcome.Advice != "" {
		fmt.Fprintln(os.Stderr, "bulkhead:", outcome.Advice)
	}
	if outcome.Signal == syscall.SIGINT {
		exitBySIGINT()
	}
	return exitCode(outcome.ShellCode())
}

// runWithGuard runs the command and closes the guard and the audit log. It is separate from
// its caller because that may end this process with a signal, which skips deferred calls.
func runWithGuard(ctx context.Context, settings config.Settings, argv []string) (jobs.Result, error) {
	// Without a usable state directory the guard cannot find other guards or write the audit
	// log, but the command still runs.
	state, record := statedir.Dir(""), func(memguard.Event) {}
	if dir, err := userStateDir(settings); err == nil && dir.Prepare() == nil {
		actions := audit.New(audit.Options{Dir: string(dir)})
		defer actions.Close()
		state, record = dir, actions.Guard
	}
	log := logger(settings.LogLevel)
	g, closeGuard, err := newGuard(settings, state, func(event memguard.Event) {
		log.Debug("memory guard", "event", event)
		record(event)
	})
	if err != nil {
		return jobs.Result{}, err
	}
	defer closeGuard()
	runner, err := jobs.New(jobs.Options{Guard: g, Subreaper: true, Log: log})
	if err != nil { // Without a subreaper, only the command's orphans go unguarded.
		runner, err = jobs.New(jobs.Options{Guard: g, Log: log})
	}
	if err != nil {
		return jobs.Result{}, err
	}
	defer runner.Close()
	return runner.Run(ctx, jobs.Command{Args: argv, Streams: jobs.Inherited})
}

func reportStartFailure(err error) error {
	code := fault.CodeOf(err)
	fmt.Fprintf(os.Stderr, "bulkhead: %s: %v\n", code, err)
	switch code {
	case memguard.LowMemory:
		return exitCode(exitTryLater)
	case fault.NotFound:
		return exitCode(exitNotFound)
	default:
		return exitCode(exitNotRunnable)
	}
}

// exitBySIGINT kills this process with SIGINT. A shell leaves its loop on Ctrl-C only if the
// child died of that signal; exit code 130 is not enough.
func exitBySIGINT() {
	signal.Reset(syscall.SIGINT)
	if syscall.Kill(os.Getpid(), syscall.SIGINT) == nil {
		time.Sleep(100 * time.Millisecond) // The signal may be delivered to another thread, so wait for it.
	}
}
