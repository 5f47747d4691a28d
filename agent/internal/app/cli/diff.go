package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"bulkhead/agent/internal/observe/audit"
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

// escapeDiff makes the control characters in a diff visible, except for tabs and line ends. A
// terminal would otherwise act on a file's escape codes, which could hide a line.
func escapeDiff(diff string) string {
	lines := strings.Split(diff, "\n")
	for i, line := range lines {
		cells := strings.Split(strings.TrimSuffix(line, "\r"), "\t")
		for j, cell := range cells {
			cells[j] = audit.Printable(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}
