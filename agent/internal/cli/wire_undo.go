package cli

import (
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/checkpoint"
	"bulkhead/agent/internal/tools"
	"bulkhead/agent/mcpserver"
)

type undoParts struct {
	history *checkpoint.History // nil with --checkpoints=false
}

func (a *agent) wireUndo(context.Context) error {
	if a.settings.Checkpoints {
		a.recordSteps()
	}
	a.add(tools.Checkpoints(a.roots, a.history)...)
	return nil
}

func (a *agent) recordSteps() {
	a.history = checkpoint.New(a.roots, a.files, checkpoint.Options{
		StateDir: string(a.state), MaxFileSize: int64(a.settings.MaxFileSize), Log: a.log,
	})
	a.options.Step = func(ctx context.Context, call *mcpserver.Call, run func(context.Context) (mcpserver.Reply, error)) (mcpserver.Reply, error) {
		ctx, step := a.history.Begin(ctx, call.Tool.Name)
		reply, err := run(ctx)
		reply.Notices = append(reply.Notices, step.End()...)
		if id := step.ID(); id != 0 {
			reply.Checkpoint = strconv.Itoa(id)
		}
		return reply, err
	}
	a.runner.Observe(a.history.Observe)
	// It closes just before the roots, and so records the jobs that the runner ends.
	a.closers = slices.Insert(a.closers, 1, a.history.Close)
	if a.settings.Shell && !a.settings.ReadOnly {
		a.history.Warm()
	}
	a.instruct("Changes to files, by tools or commands, can be undone with restore_checkpoint, except in ignored folders and .git.")
}

func undoCommands() []*cobra.Command { return []*cobra.Command{undoCommand()} }
