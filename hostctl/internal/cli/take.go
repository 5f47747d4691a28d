package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// taken is the result of `take`.
type taken struct {
	clone.Review
	Repository string `json:"repository"`
	// Branch is set without --apply, and Applied with it.
	Branch  *clone.Branch `json:"branch,omitempty"`
	Applied []clone.File  `json:"applied,omitzero"`
}

func (a *app) takeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "take [NAME] [-- PATHS]", Short: "Bring a workspace's work into your repository, as a branch or into your files",
		Example: "  hostctl take\n  hostctl take fix/login --apply -- src",
	}
	apply := cmd.Flags().Bool("apply", false, "Merge the work, or only PATHS, into your files, and make no branch")
	return a.withWork(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace, paths []string) error {
		if len(paths) > 0 && !*apply {
			return fault.New(fault.InvalidArgument, "a branch holds all of the work, so it takes no paths").Next("Add --apply to merge only those into your files.")
		}
		if !w.Cloned {
			return fault.New(fault.InvalidArgument, "%s is not one of hostctl's clones, so there is nothing to take", w.Name).
				Next("Its work is in %s, or else `hostctl status %s` shows how to fetch it.", w.Source, w.Name)
		}
		work, err := host.Work(ctx, w, a.console(ctx, false))
		if err != nil {
			return err
		}
		defer work.Close()
		checkout, err := host.Clones.CheckoutFor(ctx, work)
		if err != nil {
			return err
		}
		result := taken{Repository: checkout.Dir}
		if result.Review, err = work.Review(ctx, paths); err != nil {
			return err
		}
		switch {
		case *apply:
			result.Applied, err = work.Apply(ctx, checkout, paths)
		case len(result.Files)+len(result.Commits) > 0:
			result.Branch = new(clone.Branch)
			*result.Branch, err = work.TakeBranch(ctx, checkout, w.Name)
		}
		if err != nil {
			return err
		}
		return show(a, result, func(out io.Writer) {
			printWarnings(a.log, w, result.Review)
			result.print(out, w.Name)
		})
	})
}

func (t taken) print(out io.Writer, name string) {
	repository := program.Printable(t.Repository)
	switch {
	case len(t.Applied) > 0:
		fmt.Fprintf(out, "Changed %s in %s:\n", plural(len(t.Applied), "file"), repository)
		rows := make([][]string, len(t.Applied))
		for i, file := range t.Applied {
			rows[i] = []string{"", string(file.Status), file.Path}
		}
		printTable(out, rows)
	case t.Branch == nil && len(t.Files) > 0:
		fmt.Fprintln(out, "Your files have these changes already.")
	case t.Branch == nil:
		fmt.Fprintln(out, "There are no changes to take.")
	case t.Branch.Unchanged:
		fmt.Fprintf(out, "The branch %s has all of this work already.\n", t.Branch.Name)
	default:
		if t.Branch.InPlaceOf != "" {
			fmt.Fprintf(out, "Your branch %s is checked out or has other commits, so it was left alone.\n", t.Branch.InPlaceOf)
		}
		fmt.Fprintf(out, "The branch %s in %s now has the work: %s. Your checkout was not touched.\n",
			t.Branch.Name, repository, describeCounts(len(t.Commits), len(t.Files)))
		if t.Branch.HasYourChanges {
			fmt.Fprintf(out, "It includes the uncommitted changes that you began with. To add only the new work to your files:\n  hostctl take %s --apply\n", name)
		} else {
			fmt.Fprintf(out, "Merge it:\n  %s\n", contract.ShellLine([]string{"git", "merge", t.Branch.Name}))
		}
	}
}
