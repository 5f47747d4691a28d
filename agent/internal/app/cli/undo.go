package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
)

// maxPrinted is the most bytes of a diff or a report that undo prints.
const maxPrinted = 16 << 20

const pathHelp = "Only this file, directory or glob `PATH`; may be repeated"

type undoFlags struct {
	list, diff, turn bool
	paths            []string
	request          checkpoint.Request
}

func undoCommand() *cobra.Command {
	flags := undoFlags{request: checkpoint.Request{Tool: "bulkhead undo"}}
	cmd := withHistory(&cobra.Command{
		Use:   "undo [ID]",
		Short: "Take back the newest step that changed files, or step ID and those after it",
		Long: "Take back the newest step that changed files, or step ID and those after it. Other files stay as they are.\n" +
			"An undo is itself a step: a second one takes back the first. No daemon needs to run.\n" + pointHelp,
		Example: `  bulkhead undo --list            show the steps
  bulkhead undo 12 --diff         show what step 12 changed
  bulkhead undo 12 --only         undo step 12 alone, and keep later edits
  bulkhead undo 12 --dry-run      show what undoing 12 and later steps would do
  bulkhead undo 12 --path src     undo them in src only
  bulkhead undo --git             also take back a commit, a reset or a rebase
  bulkhead undo --turn            undo all that your last prompt to a covered CLI caused
  bulkhead undo --to 14:30        return to how things were then`,
		Args: cobra.MaximumNArgs(1),
	}, flags.run)
	cmd.Flags().BoolVarP(&flags.list, "list", "l", false, "List the steps, newest first")
	cmd.Flags().BoolVar(&flags.diff, "diff", false, "Show what the one step changed")
	cmd.Flags().BoolVar(&flags.request.Only, "only", false, "Undo the one step, and keep those after it")
	cmd.Flags().StringVar((*string)(&flags.request.To), "to", "", "Undo every step after this `ID|TIME|MARK`")
	cmd.Flags().BoolVar(&flags.turn, "turn", false, "Undo every step since your last prompt to a covered CLI")
	cmd.Flags().BoolVarP(&flags.request.DryRun, "dry-run", "n", false, "Show what would be done, and do nothing")
	cmd.Flags().BoolVarP(&flags.request.Force, "force", "f", false, "Also overwrite files that have changed since; they are saved first")
	cmd.Flags().BoolVar(&flags.request.SkipConflicts, "skip-conflicts", false, "Leave files that have changed since, and restore the rest")
	cmd.Flags().BoolVar(&flags.request.Git, "git", false, "Also put back HEAD, branches, tags, the stash and the index (the default with --turn)")
	cmd.Flags().StringArrayVar(&flags.paths, "path", nil, pathHelp)
	for _, other := range []string{"diff", "only", "to", "turn", "dry-run", "force", "skip-conflicts", "git", "path"} {
		cmd.MarkFlagsMutuallyExclusive("list", other)
	}
	cmd.MarkFlagsMutuallyExclusive("diff", "to", "turn")
	return cmd
}

func (f *undoFlags) run(cmd *cobra.Command, store openedHistory) (err error) {
	ctx, out, request := cmd.Context(), cmd.OutOrStdout(), f.request
	// A script's unset variable must not undo the newest step instead.
	if cmd.Flags().Changed("to") && request.To == "" {
		return fault.New(fault.InvalidArgument, "--to is empty").Next("Give an id, a time or a mark.")
	}
	if f.turn {
		if !slices.ContainsFunc(store.Marks(), func(m checkpoint.Mark) bool { return m.Client == string(checkpoint.LastTurn) }) {
			return fault.New(fault.NotFound, "no prompt has been recorded").Next("Only a CLI that `bulkhead wrap` covers has turns. Choose a step with --list.")
		}
		request.To, request.Git = checkpoint.LastTurn, request.Git || !cmd.Flags().Changed("git")
	}
	if request.ID, request.Paths, err = checkpoint.Select(store.roots, cmd.Flags().Arg(0), relativeToCwd(store.roots, f.paths)); err != nil {
		return err
	}
	switch {
	case f.list:
		return printSteps(ctx, out, store.History)
	case f.diff:
		diff, err := store.Diff(ctx, request.ID, request.Paths, maxPrinted)
		if err == nil {
			printDiff(out, diff)
		}
		return err
	}
	began := time.Now()
	report, err := store.Restore(ctx, request)
	recordUndo(store.state, store.roots.Dirs()[0], began, request, report, err)
	if report != nil {
		fmt.Fprintln(out, report.Text(maxPrinted))
	}
	if fault.CodeOf(err) == checkpoint.Conflict {
		return fault.New(checkpoint.Conflict, "nothing was restored, because of the conflicts").
			Next("Restore the rest with --skip-conflicts, choose files with --path, or overwrite these with --force, which saves them as a new checkpoint.")
	}
	return err
}

// relativeToCwd makes relative names start at the current directory, if that is in
// the workspace.
func relativeToCwd(set *roots.Set, names []string) []string {
	cwd, _ := os.Getwd() // If this fails, the names start at the first root.
	if _, err := set.Resolve(cwd); err != nil {
		return names
	}
	for i, name := range names {
		if name != "" && !filepath.IsAbs(name) {
			names[i] = cwd + "/" + name
		}
	}
	return names
}

func printSteps(ctx context.Context, out io.Writer, history *checkpoint.History) error {
	steps, err := history.List(ctx)
	if err != nil {
		return err
	}
	if len(steps) == 0 {
		fmt.Fprintln(out, "There are no checkpoints yet.")
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tTIME\tTOOL\tSUMMARY")
	turns := slices.DeleteFunc(history.Marks(), func(m checkpoint.Mark) bool { return m.Prompt == "" })
	var heading string
	for _, step := range steps {
		if i := slices.IndexFunc(turns, func(m checkpoint.Mark) bool { return m.After < step.ID }); i >= 0 && turns[i].Name != heading {
			heading = turns[i].Name
			fmt.Fprintf(table, "%s\t%s\tprompt\t%.80q\n", heading, turns[i].Time.Local().Format(time.DateTime), turns[i].Prompt)
		}
		if warning := step.Warning(); warning != "" {
			step.Summary += "; " + warning
		}
		if step.Undone != "" {
			step.Summary += " [" + string(step.Undone) + "]"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", step.ID, step.Time.Local().Format(time.DateTime), step.Tool, step.Summary)
	}
	return table.Flush()
}
