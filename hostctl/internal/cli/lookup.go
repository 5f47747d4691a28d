package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/bridge"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
)

// withWorkspace sets up a command whose only argument is an optional workspace name.
func (a *app) withWorkspace(cmd *cobra.Command, run func(context.Context, *workspace.Host, workspace.Workspace) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), a.completeName(0)
	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
		w, err := find(ctx, host, args)
		if err != nil {
			return err
		}
		return run(ctx, host, w)
	})
	return cmd
}

// find looks up the workspace that the first argument names, or the current folder's if there
// is no argument. An empty argument is an error, since it often comes from an unset variable.
func find(ctx context.Context, host *workspace.Host, args []string) (workspace.Workspace, error) {
	if len(args) == 0 {
		return host.FindHere(ctx)
	}
	return host.Find(ctx, args[0])
}

// completeName offers the workspaces' names for the argument at a position.
func (a *app) completeName(position int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		const timeout = 3 * time.Second
		if len(args) != position || a.applyFlags() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		host, err := a.host()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
		defer cancel()
		return host.Names(ctx), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeChoiceThenName offers the choices for the first argument, and workspaces for the second.
func (a *app) completeChoiceThenName(choices []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return choices, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeName(1)(cmd, args, typed)
	}
}

// tracker looks a workspace up again for each connection, so that a bridge keeps working after
// a restart or a rebuild.
type tracker struct {
	host *workspace.Host
	args []string

	mu   sync.Mutex
	last *workspace.Workspace
	// stopServing is set once the tracker serves the workspace's allowlist.
	stopServing func()
}

// serveNetwork serves the workspace's allowlist, if it has one, from the first connection until close.
func (t *tracker) serveNetwork(ctx context.Context, w workspace.Workspace) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err = w.CheckIsolated(); err == nil && w.Allowlist != nil && t.stopServing == nil {
		t.stopServing, err = t.host.ServeNetwork(context.WithoutCancel(ctx), w)
	}
	return err
}

func (t *tracker) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopServing != nil {
		t.stopServing()
	}
}

func (t *tracker) find(ctx context.Context) (w workspace.Workspace, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last == nil {
		w, err = find(ctx, t.host, t.args)
	} else {
		w, err = t.host.Refresh(ctx, *t.last)
	}
	if err == nil {
		t.last = &w
	}
	return w, err
}

func (t *tracker) dial(open func(context.Context, workspace.Workspace) (*guest.Stream, error)) bridge.Dial {
	return func(ctx context.Context) (bridge.Link, error) {
		w, err := t.find(ctx)
		if err != nil {
			return nil, err
		}
		stream, err := open(ctx, w)
		if err != nil {
			return nil, err
		}
		if err := t.serveNetwork(ctx, w); err != nil {
			return nil, errors.Join(err, stream.Close())
		}
		return stream, nil
	}
}
