package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/internal/fault"
)

const followInterval = 200 * time.Millisecond

type logFlags struct {
	follow, json bool
	lines        int
}

func logCommand() *cobra.Command {
	var flags logFlags
	cmd := withSettings(&cobra.Command{
		Use:   "log",
		Short: "Show the calls that were made and what the memory guard did",
		Long:  "Show the audit log, oldest first: every call, refused ones too, and what the memory guard did.\nNo daemon needs to run.",
		Example: `  bulkhead log -f                                            watch calls as they end
  bulkhead log -n 0 --json | jq 'select(.checkpoint)'        every call that changed files`,
	}, flags.run, "state-dir")
	cmd.Flags().BoolVarP(&flags.follow, "follow", "f", false, "Keep printing entries as they are added")
	cmd.Flags().BoolVar(&flags.json, "json", false, "Print a line of JSON for each entry")
	cmd.Flags().IntVarP(&flags.lines, "lines", "n", 200, "Start `N` entries before the end; 0 for all")
	return cmd
}

func (f *logFlags) run(cmd *cobra.Command, settings config.Settings) error {
	if f.lines < 0 {
		return fault.New(fault.InvalidArgument, "--lines cannot be %d", f.lines).Next("Give a number of entries, or 0 for all.")
	}
	dir, err := findLog(settings)
	if err != nil {
		return err
	}
	var cursor audit.Cursor
	if f.lines > 0 {
		if cursor, err = audit.Tail(string(dir), f.lines); err != nil {
			return err
		}
	}
	ctx, stop := untilSignalled(cmd)
	defer stop()
	out := bufio.NewWriter(cmd.OutOrStdout())
	for first := true; first || f.follow && waitToFollow(ctx); first = false {
		var skipped int
		cursor, skipped, err = audit.Read(string(dir), cursor, func(entry audit.Entry, line []byte) { fmt.Fprintln(out, f.format(entry, line)) })
		if err != nil {
			return err
		}
		if err := out.Flush(); errors.Is(err, unix.EPIPE) {
			return nil
		} else if err != nil {
			return err
		}
		if skipped > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "bulkhead: lines left out, being torn or from a newer version: %d\n", skipped)
		}
		if first && cursor == (audit.Cursor{}) {
			fmt.Fprintf(cmd.ErrOrStderr(), "Nothing has been logged in %s yet. If the agent was given --state-dir, give the same here.\n", dir)
		}
	}
	return nil
}

func (f *logFlags) format(entry audit.Entry, line []byte) string {
	if f.json {
		return audit.Printable(string(bytes.TrimSpace(line)))
	}
	return entry.String()
}

// findLog returns the state directory whose audit log to show. That is the daemon's, unless
// the daemon has logged nothing and root has a separate log from running `bulkhead stdio`.
func findLog(settings config.Settings) (statedir.Dir, error) {
	if shared, ok := sharedStateDir(settings); ok && !audit.Exists(string(shared)) {
		if own, err := userStateDir(settings); err == nil && own != shared && audit.Exists(string(own)) {
			return own, nil
		}
	}
	return becomeDaemonUser(settings)
}

// waitToFollow waits for one interval, and reports whether to keep following the log. It polls
// stdout because, while there is nothing to write, no EPIPE would tell it that the reader has
// gone.
func waitToFollow(ctx context.Context) bool {
	gone, _ := unix.Poll([]unix.PollFd{{Fd: int32(os.Stdout.Fd())}}, int(followInterval.Milliseconds()))
	return gone <= 0 && ctx.Err() == nil
}
