package cli

import (
	"cmp"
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

// commandKey is the context key of an *audit.Call. A command that a call starts stores there how
// it went, so that the call's audit entry can include that.
type commandKey struct{}

// observeCall records each call when it ends.
func (a *agent) observeCall(ctx context.Context, caller mcpserver.Caller) (context.Context, func(mcpserver.Record)) {
	a.markFirstCall(caller)
	var call audit.Call
	return context.WithValue(ctx, commandKey{}, &call), func(record mcpserver.Record) { a.recordCall(record, call) }
}

// recordCommand is a jobs.Observer. The state of a command at the time when its call returns
// goes into that call's audit entry. A job that ends later gets an entry of its own.
func (a *agent) recordCommand(ctx context.Context, _ jobs.Start) jobs.Listener {
	waiting, _ := ctx.Value(commandKey{}).(*audit.Call)
	return func(event jobs.Event) []string {
		switch {
		case event.Kind == jobs.NotStarted:
		case waiting != nil:
			waiting.CommandEnd, waiting.Result = commandEnd(event.Result), commandResult(event.Result)
			waiting = nil
		case event.Kind == jobs.Ended:
			a.audit.JobEnded(event.Result.Job.Line, event.Result.Duration, commandEnd(event.Result), commandResult(event.Result))
		}
		return nil
	}
}

func commandEnd(result jobs.Result) audit.CommandEnd {
	e := audit.CommandEnd{EndedBy: string(result.EndedBy), Peak: result.Peak}
	if result.EndedBy != "" && result.ExitCode >= 0 {
		e.ExitCode = &result.ExitCode
	}
	if result.Job != nil && result.Job.Listed() {
		e.JobID = result.Job.ID
	}
	return e
}

// commandResult is empty for a command that still runs.
func commandResult(result jobs.Result) audit.Result {
	if result.EndedBy == "" || result.Job == nil {
		return audit.Result{}
	}
	// It reads more than is kept, so that no credential is cut in two before it is masked.
	const tail = 2 * audit.MaxResultText
	return audit.Result{Message: result.Advice, Output: result.Job.Page(-tail, tail).Text}
}

// recordCall gives a call that has ended to the audit log and the metrics.
func (a *agent) recordCall(record mcpserver.Record, call audit.Call) {
	call.Client, call.Transport, call.Tool, call.Arguments = record.Client, record.Transport, record.Tool, record.Args
	call.Outcome, call.Checkpoint = record.Outcome, record.Checkpoint
	call.Result.Message = cmp.Or(record.Message, call.Result.Message)
	a.audit.Call(record.Began, record.Took, call)

	series := metrics.Call{Tool: "unknown", Transport: record.Transport, Outcome: record.Outcome}
	if record.Known {
		series.Tool = record.Tool
	}
	a.counters.Call(series, record.Took)
}

// recordGuardAction passes an action of the memory guard to stderr, the audit log and the
// metrics.
func (a *agent) recordGuardAction(event memguard.Event) {
	level := slog.LevelWarn
	if event.Action == memguard.Paused || event.Action == memguard.Resumed {
		level = slog.LevelDebug
	}
	a.log.Log(context.Background(), level, "memory guard", "event", event)
	a.audit.Guard(event)
	a.counters.Guard(event.Action)
}

// recordUndo writes `bulkhead undo` to the audit log as a call to restore_checkpoint. The
// command bypasses the server, which records all other calls.
func recordUndo(dir statedir.Dir, workspace string, began time.Time, request checkpoint.Request, report *checkpoint.Report, failure error) {
	args := struct {
		ID            int              `json:"id,omitempty"`
		Paths         []string         `json:"paths,omitempty"`
		DryRun        bool             `json:"dryRun,omitempty"`
		Force         bool             `json:"force,omitempty"`
		Only          bool             `json:"only,omitempty"`
		To            checkpoint.Point `json:"to,omitempty"`
		SkipConflicts bool             `json:"skipConflicts,omitempty"`
		Git           bool             `json:"git,omitempty"`
	}{ID: request.ID, Only: request.Only, To: request.To, SkipConflicts: request.SkipConflicts, DryRun: request.DryRun, Force: request.Force, Git: request.Git}
	for _, path := range request.Paths {
		args.Paths = append(args.Paths, path.Abs)
	}
	call := audit.Call{Client: "bulkhead undo", Transport: audit.TerminalTransport, Tool: "restore_checkpoint", Outcome: "ok"}
	call.Arguments, _ = json.Marshal(args) // These types always encode.
	if failure != nil {
		call.Outcome, call.Result.Message = string(fault.CodeOf(failure)), failure.Error()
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
