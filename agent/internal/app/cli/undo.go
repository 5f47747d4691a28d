package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/agent/internal/vcs/git"
	"bulkhead/internal/fault"
)

// maxPrinted is the most bytes of a diff or a report that undo prints.
const maxPrinted = 16 << 20

type undoFlags struct {
	list, diff, dryRun, force bool
	paths                     []string
}

func undoCommand() *cobra.Command {
	var flags undoFlags
	cmd := withSettings(&cobra.Command{
		Use:   "undo [ID]",
		Short: "Take back the newest step that changed files, or step ID and those after it",
		Long: "Take back the newest step that changed files, or step ID and those after it. Other files stay as they are.\n" +
			"An undo is itself a step: a second one takes back the first. No daemon needs to run.",
		Example: `  bulkhead undo --list            show the steps
  bulkhead undo 12 --diff         show what step 12 changed
  bulkhead undo 12 --dry-run      show what undoing 12 and later steps would do
  bulkhead undo 12 --path src     undo them in src only`,
		Args: cobra.MaximumNArgs(1),
	}, func(cmd *cobra.Command, settings config.Settings) error {
		return flags.run(cmd.Context(), cmd.OutOrStdout(), settings, cmd.Flags().Arg(0))
	}, "root", "state-dir")
	cmd.Flags().Lookup("root").Usage = "A `DIR` in the workspace (default: the current directory, else the daemon's workspace)"
	cmd.Flags().BoolVarP(&flags.list, "list", "l", false, "List the steps, newest first")
	cmd.Flags().BoolVar(&flags.diff, "diff", false, "Show what the one step changed")
	cmd.Flags().BoolVarP(&flags.dryRun, "dry-run", "n", false, "Show what would be done, and do nothing")
	cmd.Flags().BoolVarP(&flags.force, "force", "f", false, "Also overwrite files that have changed since; they are saved first")
	cmd.Flags().StringArrayVar(&flags.paths, "path", nil, "Only this file or directory `PATH`; may be repeated")
	for _, other := range []string{"diff", "dry-run", "force", "path"} {
		cmd.MarkFlagsMutuallyExclusive("list", other)
	}
	return cmd
}

// run opens the checkpoint store directly. The store's locks make that safe while an agent is
// running.
func (f undoFlags) run(ctx context.Context, out io.Writer, settings config.Settings, id string) error {
	dir, dirs, err := findHistory(settings)
	if err != nil {
		return err
	}
	set, err := roots.Open(dirs, roots.Policy{StateDir: string(dir)})
	if err != nil {
		return err
	}
	defer set.Close()
	workspace := files.New(set, files.Options{MaxFileSize: int64(settings.MaxFileSize), StateDir: string(dir)})
	history := checkpoint.New(set, workspace, checkpoint.Options{
		StateDir: string(dir), MaxFileSize: int64(settings.MaxFileSize), ShowHidden: true, Log: logger(settings.LogLevel),
		GitDirs: git.LinkedDirs(set), AnyAbandoned: abandonedJobsCheck(dir),
	})
	defer history.Close()

	request := checkpoint.Request{Tool: "bulkhead undo", DryRun: f.dryRun, Force: f.force}
	if request.ID, request.Paths, err = checkpoint.Select(set, id, relativeToCwd(set, f.paths)); err != nil {
		return err
	}
	switch {
	case f.list:
		return printSteps(ctx, out, history)
	case f.diff:
		diff, err := history.Diff(ctx, request.ID, request.Paths, maxPrinted)
		if err != nil {
			return err
		}
		if term.IsTerminal(int(os.Stdout.Fd())) {
			diff = escapeDiff(diff)
		}
		fmt.Fprintln(out, diff)
		return nil
	}
	began := time.Now()
	report, err := history.Restore(ctx, request)
	recordUndo(dir, set.Dirs()[0], began, request, report, err)
	if report != nil {
		fmt.Fprintln(out, report.Text(maxPrinted))
	}
	if fault.CodeOf(err) == checkpoint.Conflict {
		return fault.New(checkpoint.Conflict, "nothing was restored, because of the conflicts").
			Next("Choose other files with --path, or overwrite these with --force, which saves them as a new checkpoint.")
	}
	return err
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

// findHistory returns the state directory and the roots of the workspace to undo in. If this
// process is root, it switches to the owner of the daemon's state directory.
func findHistory(settings config.Settings) (statedir.Dir, []string, error) {
	target := "."
	if len(settings.Roots) > 0 {
		target = settings.Roots[0]
	}
	target, err := filepath.Abs(target)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		return "", nil, fault.New(fault.NotFound, "cannot find the workspace: %w", err).Next("Name it with --root.")
	}
	// Root's own `bulkhead stdio` keeps its state apart from the daemon's.
	own, _ := userStateDir(settings) // If this fails, becomeDaemonUser reports it below.
	if shared, ok := sharedStateDir(settings); ok && shared != own && !daemon.Running(shared) {
		if dirs := checkpoint.Find(string(own), target); dirs != nil {
			return own, dirs, nil
		}
	}
	dir, err := becomeDaemonUser(settings)
	if err != nil {
		return "", nil, err
	}
	dirs := checkpoint.Find(string(dir), target)
	if dirs == nil && len(settings.Roots) == 0 && daemon.Running(dir) {
		status, err := daemon.QueryStatus(dir)
		if err != nil {
			return "", nil, err
		}
		target = cmp.Or(status.Roots...)
		dirs = checkpoint.Find(string(dir), target)
	}
	if dirs == nil {
		return "", nil, fault.New(fault.NotFound, "there are no checkpoints for %s in %s", target, dir).
			Next("If a tool has changed files, run this in its workspace, with the --state-dir that the agent was given.")
	}
	return dir, dirs, dir.Prepare()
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
	for _, step := range steps {
		if warning := step.Warning(); warning != "" {
			step.Summary += "; " + warning
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", step.ID, step.Time.Local().Format(time.DateTime), step.Tool, step.Summary)
	}
	return table.Flush()
}
