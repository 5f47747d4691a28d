package tools

import (
	"context"
	"slices"
	"sort"
	"strconv"
	"time"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

type listCheckpointsArgs struct {
	ID     string   `json:"id,omitempty" doc:"Show this step's diff"`
	Since  string   `json:"since,omitempty" doc:"Net diff since an id, time or mark"`
	Stat   bool     `json:"stat,omitempty" doc:"Only count lines"`
	Paths  []string `json:"paths,omitempty" doc:"Only these, in the diff"`
	Before string   `json:"before,omitempty" doc:"List steps older than this id"`
}

type restoreCheckpointArgs struct {
	ID            string   `json:"id,omitempty" doc:"Default: the newest"`
	Only          bool     `json:"only,omitempty" doc:"Keep later steps"`
	To            string   `json:"to,omitempty" doc:"Undo all after an id, time or mark"`
	Paths         []string `json:"paths,omitempty" doc:"Only these paths or globs"`
	DryRun        bool     `json:"dryRun,omitempty"`
	Force         bool     `json:"force,omitempty" doc:"Also overwrite later changes, which may be the user's"`
	SkipConflicts bool     `json:"skipConflicts,omitempty"`
	Git           *bool    `json:"git,omitempty" doc:"Also refs, stash and index"`
}

// restoresGit is true by default on the dashboard, and in a set that does not list the argument.
func (args restoreCheckpointArgs) restoresGit(call *mcpserver.Call) bool {
	if args.Git != nil {
		return *args.Git
	}
	return call.Caller.Transport == audit.DashboardTransport || slices.Contains(call.Tool.UnlistedArguments, "git")
}

// Checkpoints declares list_checkpoints and restore_checkpoint. If history is nil, both tools
// are disabled.
func Checkpoints(set *roots.Set, history *checkpoint.History) []mcpserver.Tool {
	list := mcpserver.Declare(mcpserver.Spec{
		Name:        "list_checkpoints",
		Description: "List the steps that changed files (file tools, git tools, commands), newest first.",
	}, func(ctx context.Context, call *mcpserver.Call, args listCheckpointsArgs) (mcpserver.Reply, error) {
		if args.ID == "" && args.Since == "" && !args.Stat && len(args.Paths) == 0 {
			return listCheckpoints(ctx, history, args.Before, call.Budget)
		}
		changes, err := args.changes(ctx, set, history)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		diff, err := changes.Text(ctx, args.Stat, call.Budget)
		return mcpserver.Text(diff), err
	})

	restore := mcpserver.Declare(mcpserver.Spec{
		Name: "restore_checkpoint",
		Description: "Undo a step and those after it; other files stay as they are. If a file has changed again since, nothing is restored. " +
			"A restore is itself a step, so to go further back, give an id. Pushes are not undone.",
		Effect: mcpserver.Changes,
	}, func(ctx context.Context, call *mcpserver.Call, args restoreCheckpointArgs) (mcpserver.Reply, error) {
		request := checkpoint.Request{
			Tool: call.Tool.Name, Only: args.Only, To: checkpoint.Point(args.To), DryRun: args.DryRun, Force: args.Force, SkipConflicts: args.SkipConflicts,
			Git: args.restoresGit(call),
		}
		var err error
		if request.ID, request.Paths, err = checkpoint.Select(set, args.ID, args.Paths); err != nil {
			return mcpserver.Reply{}, err
		}
		// A client that filtered its list down to nothing must not restore every file.
		if args.Paths != nil && len(args.Paths) == 0 {
			return mcpserver.Reply{}, fault.New(fault.InvalidArgument, "paths is empty").Next("Name a path, or leave it out to undo the whole step.")
		}
		report, err := history.Restore(ctx, request)
		switch {
		case report == nil:
			return mcpserver.Reply{}, err
		case err != nil:
			return mcpserver.Reply{}, errorWithReport{err, report.Text(call.Budget - len(err.Error()) - 32)}
		}
		return mcpserver.Reply{Text: report.Text(call.Budget), Partial: report.Partial() && !args.DryRun}, nil
	})

	if history == nil {
		off := fault.New(Disabled, "checkpoints are off, so nothing is recorded or can be undone").
			Next("Ask the user to start the agent without --checkpoints=false.")
		list.Withheld, restore.Withheld = off, off
	}
	return []mcpserver.Tool{list, restore}
}

func (args listCheckpointsArgs) changes(ctx context.Context, set *roots.Set, history *checkpoint.History) (*checkpoint.Changes, error) {
	id, paths, err := checkpoint.Select(set, args.ID, args.Paths)
	switch {
	case err != nil:
		return nil, err
	case args.Since == "":
		return history.StepChanges(ctx, id, paths)
	case id != 0:
		return nil, fault.New(fault.InvalidArgument, "id and since cannot be combined").Next("Give id for one step's change, or since for all after a point.")
	}
	return history.Changes(ctx, checkpoint.Point(args.Since), paths)
}

// CheckpointCalls returns the server hook that records each call that may change files as one
// step of history.
func CheckpointCalls(history *checkpoint.History) func(context.Context, *mcpserver.Call, func(context.Context) (mcpserver.Reply, error)) (mcpserver.Reply, error) {
	return func(ctx context.Context, call *mcpserver.Call, run func(context.Context) (mcpserver.Reply, error)) (mcpserver.Reply, error) {
		ctx, step := history.Begin(ctx, call.Tool.Name)
		reply, err := run(ctx)
		reply.Notices = append(reply.Notices, step.End()...)
		if id := step.ID(); id != 0 {
			reply.Checkpoint = strconv.Itoa(id)
		}
		return reply, err
	}
}

// errorWithReport is an error whose text is followed by a report on the affected paths.
type errorWithReport struct {
	error
	report string
}

func (w errorWithReport) Error() string { return w.error.Error() + "\n" + w.report }
func (w errorWithReport) Unwrap() error { return w.error }

type listedCheckpoint struct {
	ID      string            `json:"id"`
	Time    time.Time         `json:"time"`
	Tool    string            `json:"tool"`
	Summary string            `json:"summary"`
	Warning string            `json:"warning,omitempty"`
	Undone  checkpoint.Undone `json:"undone,omitempty"`
}

// maxListedMarks is how many of the newest marks a list of checkpoints has.
const maxListedMarks = 10

type listedMark struct {
	Name  string `json:"name"`
	After string `json:"after"`
}

type checkpointList struct {
	Checkpoints []listedCheckpoint `json:"checkpoints"`
	Marks       []listedMark       `json:"marks,omitempty"`
	Omitted     int                `json:"omitted,omitempty"`
	Next        string             `json:"next,omitempty"`
}

func listCheckpoints(ctx context.Context, history *checkpoint.History, before string, budget int) (mcpserver.Reply, error) {
	end, err := checkpoint.ParseID(before)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	steps, err := history.List(ctx)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	all := []listedCheckpoint{}
	for _, step := range slices.DeleteFunc(steps, func(step checkpoint.Step) bool { return end != 0 && step.ID >= end }) {
		all = append(all, listedCheckpoint{strconv.Itoa(step.ID), step.Time, step.Tool, step.Summary, step.Warning(), step.Undone})
	}
	var marks []listedMark
	for _, mark := range history.Marks() {
		if end == 0 && len(all) > 0 && len(marks) < maxListedMarks {
			marks = append(marks, listedMark{mark.Name, strconv.Itoa(mark.After)})
		}
	}
	page := func(omitted int) (mcpserver.Reply, error) {
		list := checkpointList{Checkpoints: all[:len(all)-omitted], Marks: marks, Omitted: omitted}
		if omitted > 0 {
			list.Next = "For the rest, call again with before: " + all[len(all)-omitted-1].ID + "."
		}
		return mcpserver.JSON(list)
	}
	if whole, err := page(0); err != nil || len(whole.Text) <= budget {
		return whole, err
	}
	return page(sort.Search(len(all)-1, func(omitted int) bool {
		reply, _ := page(omitted) // A part of the list encodes if the whole list did.
		return len(reply.Text) <= budget
	}))
}
