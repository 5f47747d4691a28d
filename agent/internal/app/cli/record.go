package cli

import (
	"context"
	"encoding/json"
	"log/slog"
	"strconv"
	"time"

	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/observe/metrics"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// commandKey is the context key of the *jobs.Result in which a call's command
// leaves its outcome, for the call's record.
type commandKey struct{}

// observeCall records each call when it ends.
func (a *agent) observeCall(ctx context.Context) (context.Context, func(mcpserver.Record)) {
	var command jobs.Result
	return context.WithValue(ctx, commandKey{}, &command), func(record mcpserver.Record) { a.recordCall(record, command) }
}

// recordCommand is a jobs.Observer. What a command has done when its call
// returns goes into that call's record. A job that ends later gets a record of its own.
func (a *agent) recordCommand(ctx context.Context, _ jobs.Start) jobs.Listener {
	waiting, _ := ctx.Value(commandKey{}).(*jobs.Result)
	return func(event jobs.Event) []string {
		switch {
		case event.Kind == jobs.NotStarted:
		case waiting != nil:
			*waiting, waiting = event.Result, nil
		case event.Kind == jobs.Ended:
			a.audit.JobEnded(event.Result.Job.Line, event.Result.Duration, ending(event.Result))
		}
		return nil
	}
}

func ending(result jobs.Result) audit.Ending {
	e := audit.Ending{EndedBy: string(result.EndedBy), Peak: result.Peak}
	if result.EndedBy != "" && result.ExitCode >= 0 {
		e.ExitCode = &result.ExitCode
	}
	if result.Job != nil && result.Job.Listed() {
		e.JobID = result.Job.ID
	}
	return e
}

// recordCall gives a call that has ended to the audit log and the metrics.
func (a *agent) recordCall(record mcpserver.Record, command jobs.Result) {
	call := audit.Call{
		Client: record.Client, Transport: record.Transport, Tool: record.Tool, Arguments: record.Args,
		Outcome: record.Outcome, Checkpoint: record.Checkpoint, Ending: ending(command),
	}
	a.audit.Call(record.Began, record.Took, call)

	series := metrics.Call{Tool: "unknown", Transport: record.Transport, Outcome: record.Outcome}
	if record.Known {
		series.Tool = record.Tool
	}
	a.counters.Call(series, record.Took)
}

// recordAction does the same for the memory guard, and tells stderr too.
func (a *agent) recordAction(event memguard.Event) {
	level := slog.LevelWarn
	if event.Action == memguard.Paused || event.Action == memguard.Resumed {
		level = slog.LevelDebug
	}
	a.log.Log(context.Background(), level, "memory guard", "event", event)
	a.audit.Guard(event)
	a.counters.Guard(event.Action)
}

// recordUndo logs `bulkhead undo`, which goes through no server, as the call that it stands for.
func recordUndo(dir statedir.Dir, workspace string, began time.Time, request checkpoint.Request, report *checkpoint.Report, failure error) {
	args := struct {
		ID     int      `json:"id,omitempty"`
		Paths  []string `json:"paths,omitempty"`
		DryRun bool     `json:"dryRun,omitempty"`
		Force  bool     `json:"force,omitempty"`
	}{ID: request.ID, DryRun: request.DryRun, Force: request.Force}
	for _, path := range request.Paths {
		args.Paths = append(args.Paths, path.Abs)
	}
	call := audit.Call{Client: "bulkhead undo", Transport: "terminal", Tool: "restore_checkpoint", Outcome: "ok"}
	call.Arguments, _ = json.Marshal(args) // It has no type that could fail.
	if failure != nil {
		call.Outcome = string(fault.CodeOf(failure))
	} else if report.Partial() && !request.DryRun {
		call.Outcome = "partial"
	}
	if report != nil && report.ID != 0 {
		call.Checkpoint = strconv.Itoa(report.ID)
	}
	log := audit.New(audit.Options{Dir: string(dir), Workspace: workspace, Log: logger(slog.LevelWarn)})
	defer log.Close()
	log.Call(began, time.Since(began), call)
}
