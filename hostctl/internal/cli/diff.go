package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
)

// withWork sets up a command whose arguments are [NAME] [-- PATHS]. The paths that
// it passes on are relative to the top of the project.
func (a *app) withWork(cmd *cobra.Command, run func(context.Context, *workspace.Host, workspace.Workspace, []string) error) *cobra.Command {
	cmd.ValidArgsFunction = a.completeName(0)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if names, _ := splitAtDash(cmd, args); len(names) > 1 {
			return errors.New("give one workspace, and put paths after --")
		}
		return nil
	}
	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, args []string) (err error) {
		names, paths := splitAtDash(cmd, args)
		var w workspace.Workspace
		if len(names) == 0 {
			w, err = host.FindWorkHere(ctx)
		} else {
			w, err = host.Find(ctx, names[0])
		}
		if err != nil {
			return err
		}
		if paths, err = clone.Pathspecs(w.Source, paths); err != nil {
			return err
		}
		return run(ctx, host, w, paths)
	})
	return cmd
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "diff [NAME] [-- PATHS]", Short: "Show what was changed in a workspace since its work began",
		Example: "  hostctl diff --stat\n  hostctl diff fix/login -- src\n  hostctl diff >work.patch",
	}
	stat := cmd.Flags().Bool("stat", false, "Show only how much each file changed")
	return a.withWork(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace, paths []string) error {
		work, err := host.Work(ctx, w, a.console(ctx, false))
		if err != nil {
			return err
		}
		defer work.Close()
		review, err := work.Review(ctx, paths)
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, review)
		case len(review.Files) == 0:
			printWarnings(a.log, w, review)
			fmt.Fprintln(a.log, "There are no changes.")
			return nil
		}

		format := clone.Readable
		if *stat {
			format = clone.Stat
		}
		if isTerminal(os.Stdout) {
			return page(ctx, host.Clones.Git.Pager(ctx), func(to io.Writer) error {
				printWarnings(to, w, review)
				return showDiff(to, true, func(to io.Writer) error { return work.Diff(ctx, to, format, paths) })
			})
		}
		printWarnings(a.log, w, review)
		if *stat {
			return showDiff(os.Stdout, false, func(to io.Writer) error { return work.Diff(ctx, to, format, paths) })
		}
		// A patch must keep every byte.
		return work.Diff(ctx, os.Stdout, clone.Patch, paths)
	})
}

// printWarnings names what could affect the host, and what the diff lacks.
func printWarnings(out io.Writer, w workspace.Workspace, review clone.Review) {
	if len(review.Risks) > 0 {
		fmt.Fprintln(out, "Read these first. They can run commands on this machine, or expose its files:")
		rows := make([][]string, len(review.Risks))
		for i, risk := range review.Risks {
			rows[i] = []string{"", risk.Path, risk.Reason}
		}
		printTable(out, rows)
		fmt.Fprintln(out)
	}
	if len(review.LeftOut) > 0 {
		fmt.Fprintln(out, "The content of these stays in the workspace. It is in another repository or in Git LFS, or cannot be read:")
		for _, path := range review.LeftOut {
			fmt.Fprintln(out, " ", program.Printable(path))
		}
		fmt.Fprintln(out)
	}
	if !w.Cloned {
		fmt.Fprint(out, "This work is in your folder already. Changes to .git and to ignored files are not shown.\n\n")
	}
}

// showDiff passes on the diff that write produces, as text that is safe for a terminal.
func showDiff(to io.Writer, colour bool, write func(io.Writer) error) error {
	out := bufio.NewWriter(to)
	painter := diffPainter{colour: colour}
	lines := &program.Lines{Each: func(line []byte) { fmt.Fprintln(out, painter.paint(string(line))) }}
	err := write(lines)
	lines.Flush()
	return errors.Join(err, out.Flush())
}
