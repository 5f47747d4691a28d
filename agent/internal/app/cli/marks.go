package cli

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/mcpserver"
)

func markCommand() *cobra.Command {
	var force bool
	cmd := withHistory(&cobra.Command{
		Use:     "mark [NAME]",
		Short:   "Name the present point for undo --to and diff --since, or list the marks",
		Long:    "Name the present point for undo --to and diff --since. With no name, list the marks.\nEach client's first call makes one by itself.",
		Example: "  bulkhead mark tests-pass\n  bulkhead undo --to tests-pass",
		Args:    cobra.MaximumNArgs(1),
	}, func(cmd *cobra.Command, store openedHistory) error {
		if cmd.Flags().NArg() == 0 {
			return printMarks(cmd.OutOrStdout(), store.Marks())
		}
		mark, err := store.Mark(cmd.Context(), cmd.Flags().Arg(0), force)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Marked this point. Return to it with: bulkhead undo --to %s --git\n", mark.Name)
		}
		return err
	})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "Move the mark if the name is taken")
	return cmd
}

func printMarks(out io.Writer, marks []checkpoint.Mark) error {
	if len(marks) == 0 {
		fmt.Fprintln(out, "There are no marks yet.")
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MARK\tTIME\tAFTER STEP")
	for _, mark := range marks {
		fmt.Fprintf(table, "%s\t%s\t%d\n", mark.Name, mark.Time.Local().Format(time.DateTime), mark.After)
	}
	return table.Flush()
}

// maxCallers is how many callers are remembered. Beyond that, they all count as new again.
const maxCallers = 4096

// callerSet remembers who has called.
type callerSet struct {
	mu   sync.Mutex
	seen map[mcpserver.Caller]bool
}

// markFirstCall marks the point at which a client began. The client's other calls wait for
// it, so that none of their steps comes before the mark.
func (a *agent) markFirstCall(caller mcpserver.Caller) {
	if a.history == nil || a.settings.ReadOnly || caller.Transport == audit.DashboardTransport {
		return
	}
	caller.Client = caller.Client[:min(len(caller.Client), 100)]
	a.callers.mu.Lock()
	defer a.callers.mu.Unlock()
	if a.callers.seen[caller] {
		return
	}
	if a.callers.seen == nil || len(a.callers.seen) >= maxCallers {
		a.callers.seen = map[mcpserver.Caller]bool{}
	}
	a.callers.seen[caller] = true
	if err := a.history.MarkClient(cmp.Or(caller.Client, caller.Transport)); err != nil {
		a.log.Warn("a client's first call was not marked", "error", err)
	}
}
