package cli

import (
	"context"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/bridge"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
)

// onWorkspace completes a command that takes an optional NAME and nothing else.
func (a *app) onWorkspace(cmd *cobra.Command, run func(context.Context, *workspace.Host, workspace.Workspace) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), a.completeName(0)
	cmd.RunE = a.onHost(func(ctx context.Context, host *workspace.Host, args []string) error {
		w, err := find(ctx, host, args)
		if err != nil {
			return err
		}
		return run(ctx, host, w)
	})
	return cmd
}

// find looks up the workspace that the first argument names, or the current
// folder's if there is none. An empty argument, as from an unset variable, names nothing.
func find(ctx context.Context, host *workspace.Host, args []string) (workspace.Workspace, error) {
	if len(args) == 0 {
		return host.Find(ctx, "")
	}
	if err := workspace.RequireName(args[0]); err != nil {
		return workspace.Workspace{}, err
	}
	return host.Find(ctx, args[0])
}

// completeName offers the workspaces' names for the argument at a position.
func (a *app) completeName(position int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		const patience = 3 * time.Second
		if len(args) != position || a.applyFlags() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		host, err := a.host()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		return host.Names(ctx), cobra.ShellCompDirectiveNoFileComp
	}
}

// following finds a workspace anew for each link, so that a bridge outlives
// restarts and rebuilds.
type following struct {
	host *workspace.Host
	args []string

	mu   sync.Mutex
	last *workspace.Workspace
}

func (f *following) find(ctx context.Context) (w workspace.Workspace, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last == nil {
		w, err = find(ctx, f.host, f.args)
	} else {
		w, err = f.host.Refresh(ctx, *f.last)
	}
	if err == nil {
		f.last = &w
	}
	return w, err
}

func (f *following) dial(open func(context.Context, workspace.Workspace) (*guest.Stream, error)) bridge.Dial {
	return func(ctx context.Context) (bridge.Link, error) {
		w, err := f.find(ctx)
		if err != nil {
			return nil, err
		}
		stream, err := open(ctx, w)
		if err != nil {
			return nil, err
		}
		return stream, nil
	}
}
