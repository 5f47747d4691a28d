package cli

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"bulkhead/agent/internal/vcs/checkpoint"
)

const pointHelp = "A point is the id of a step, which means just after it, or 0 for the start; a time such as 14:30,\n" +
	"\"2026-03-02 14:30\" or 20m for that long ago; or a mark. A client's name means its newest mark."

func diffCommand() *cobra.Command {
	var since string
	var stat bool
	var names []string
	cmd := withHistory(&cobra.Command{
		Use:   "diff",
		Short: "Show the net change that the steps have made to files",
		Long:  "Show the net change that the steps have made to files, from the earliest that is kept or since a point.\n" + pointHelp,
		Example: `  bulkhead diff --stat                 list every changed file
  bulkhead diff --since claude-code    show what changed since that client last connected
  bulkhead diff --since 20m --path '*.go'`,
		Args: cobra.NoArgs,
	}, func(cmd *cobra.Command, store openedHistory) error {
		_, paths, err := checkpoint.Select(store.roots, "", relativeToCwd(store.roots, names))
		if err != nil {
			return err
		}
		changes, err := store.Changes(cmd.Context(), checkpoint.Point(since), paths)
		if err != nil {
			return err
		}
		diff, err := changes.Text(cmd.Context(), stat, maxPrinted)
		if err == nil {
			printDiff(cmd.OutOrStdout(), diff)
		}
		return err
	})
	cmd.Flags().StringVar(&since, "since", "", "Start at this `ID|TIME|MARK`")
	cmd.Flags().BoolVar(&stat, "stat", false, "Show only how many lines each file gained and lost")
	cmd.Flags().StringArrayVar(&names, "path", nil, pathHelp)
	return cmd
}

func printDiff(out io.Writer, diff string) {
	if term.IsTerminal(int(os.Stdout.Fd())) {
		diff = escapeDiff(diff)
	}
	fmt.Fprintln(out, diff)
}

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
