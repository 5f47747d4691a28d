package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// action does a command's work on one workspace.
type action[T any] func(context.Context, *workspace.Host, workspace.Workspace, workspace.Console) (T, error)

// outcome is what happened to one of several workspaces.
type outcome[T any] struct {
	Name   string   `json:"name"`
	Result *T       `json:"result,omitempty"`
	Error  *failure `json:"error,omitempty"`
}

// withSeveral sets up a command that takes any number of names, and works on them at the same time. A
// failure does not stop the others, and the first one gives the exit code. With one name or none, the
// result is that of act alone.
func withSeveral[T any](a *app, cmd *cobra.Command, act action[T], line func(T) string) *cobra.Command {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		names, directive := a.completeName(len(args))(cmd, args, typed)
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), directive
	}
	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
		if len(args) > 1 {
			return actOnEach(ctx, a, host, args, act, line)
		}
		w, err := find(ctx, host, args)
		if err != nil {
			return err
		}
		result, err := act(ctx, host, w, a.console(ctx, false))
		if err != nil {
			return err
		}
		return show(a, result, func(out io.Writer) { fmt.Fprintln(out, line(result)) })
	})
	return cmd
}

func actOnEach[T any](ctx context.Context, a *app, host *workspace.Host, names []string, act action[T], line func(T) string) error {
	// All are looked up first. Once one has gone, a branch's name could mean another workspace.
	found, errs := make([]workspace.Workspace, len(names)), make([]error, len(names))
	workspace.InParallel(len(names), func(i int) { found[i], errs[i] = host.Find(ctx, names[i]) })
	isRepeat := func(i int) bool {
		return errs[i] == nil && slices.ContainsFunc(found[:i], func(w workspace.Workspace) bool {
			return w.Name == found[i].Name && w.Container == found[i].Container
		})
	}
	outcomes := make([]*outcome[T], len(names))
	workspace.InParallel(len(names), func(i int) {
		if isRepeat(i) {
			return
		}
		var result T
		if errs[i] == nil {
			// Several questions cannot share one terminal, so none is asked.
			result, errs[i] = act(ctx, host, found[i], workspace.Console{Progress: a.log})
		}
		if errs[i] != nil {
			outcomes[i] = &outcome[T]{Name: names[i], Error: &failure{fault.CodeOf(errs[i]), errs[i].Error()}}
			fmt.Fprintf(a.log, "hostctl: %s: %v\n", names[i], errs[i])
		} else if outcomes[i] = (&outcome[T]{Name: names[i], Result: &result}); !a.json {
			fmt.Fprintln(a.out, line(result))
		}
	})
	if err := show(a, slices.DeleteFunc(outcomes, func(o *outcome[T]) bool { return o == nil }), func(io.Writer) {}); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return exitCode(exitInterrupted)
	}
	if first := cmp.Or(errs...); first != nil {
		return exitCode(exitCodeOf(first))
	}
	return nil
}
