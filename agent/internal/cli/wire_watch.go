package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/docker/go-units"

	"bulkhead/agent/contract"
	"bulkhead/agent/internal/audit"
	"bulkhead/agent/internal/dashboard"
	"bulkhead/agent/internal/doctor"
	"bulkhead/agent/internal/guard"
	"bulkhead/agent/internal/metrics"
	"bulkhead/agent/internal/usage"
	"bulkhead/agent/mcpserver"
)

type watchParts struct {
	audit     *audit.Log
	counters  metrics.Counters
	dashboard *dashboard.Dashboard
	// hasPages is set once HTTP is served. Until then nobody can see a chart.
	hasPages atomic.Bool
}

func (a *agent) wireWatch(context.Context) error {
	a.audit = audit.New(audit.Options{Dir: string(a.state), Workspace: a.roots.Dirs()[0], Token: a.settings.Token, Log: a.log})
	a.closers = slices.Insert(a.closers, 0, a.audit.Close) // It closes last, after the guard's last action.
	a.options.Observe = a.recordCall

	guardChecks := sync.OnceValue(a.guard.Checks) // They start processes.
	a.dashboard = dashboard.New(dashboard.Options{
		Log: a.audit, Guard: a.guard, Runner: a.runner, History: a.history,
		Roots: a.roots.Dirs(), Shell: a.settings.Shell, ReadOnly: a.settings.ReadOnly,
		Mode:        func() string { return string(a.mode.Mode()) },
		Protections: func(ctx context.Context) []dashboard.Protection { return a.protections(ctx, guardChecks()) },
		Call: func(ctx context.Context, tool string, args json.RawMessage) (string, error) {
			reply, err := a.server.Call(ctx, mcpserver.Request{Tool: tool, Args: args, Caller: mcpserver.Caller{Transport: "dashboard"}})
			return reply.Text, err
		},
	})
	a.onClose(a.dashboard.Close)
	a.runner.Observe(func(ctx context.Context, line string) func() []string {
		if !a.hasPages.Load() {
			return func() []string { return nil }
		}
		return a.dashboard.Observe(ctx, line)
	})
	return nil
}

func (a *agent) recordCall(record mcpserver.Record) {
	call := audit.Call{
		Client: record.Client, Transport: record.Transport, Tool: record.Tool, Arguments: record.Args,
		Outcome: record.Outcome, Checkpoint: record.Checkpoint,
	}
	if record.Tool == "shell_exec" && record.Outcome == "ok" {
		_ = json.Unmarshal([]byte(record.Text), &call.Ending) // The tool has just encoded it.
	}
	a.audit.Call(record.Began, record.Took, call)

	series := metrics.Call{Tool: "unknown", Transport: record.Transport, Outcome: record.Outcome}
	if record.Known {
		series.Tool = record.Tool
	}
	a.counters.Call(series, record.Took)
}

// guardEvent is told of each thing that the memory guard does.
func (a *agent) guardEvent(event guard.Event) {
	a.audit.Guard(event)
	a.counters.Guard(event.Action)
}

// pages adds routes, behind the token, to those of the server.
func (a *agent) pages(server http.Handler) http.Handler {
	a.hasPages.Store(true)
	mux := http.NewServeMux()
	mux.Handle("/", server)
	mux.Handle("GET /metrics", a.counters.Handler(func() metrics.Gauges {
		return metrics.Gauges{Version: contract.Version, Memory: a.guard.Memory(), Commands: len(a.runner.Running())}
	}))
	a.dashboard.Route(mux)
	return mux
}

// protections says what is in force. Unlike doctor it runs no command, which
// would show among the user's jobs.
func (a *agent) protections(ctx context.Context, guardChecks []guard.Check) []dashboard.Protection {
	var list []dashboard.Protection
	add := func(name string, holds bool, ifSo, ifNot string) {
		if !holds {
			ifSo = ifNot
		}
		list = append(list, dashboard.Protection{Name: name, Holds: holds, Detail: ifSo})
	}
	add("confined file tools", !slices.Contains(a.roots.Dirs(), "/"),
		"File tools work only in "+summarize(a.roots.Dirs())+".", "A root is /, so nothing lies outside. Name the project with --root.")

	box := a.sandbox.Status()
	add("command sandbox", box.Enforced,
		"Commands write only to the roots, temporary directories, toolchain caches and --writable. They can read hidden files and use the network.",
		"Commands can write wherever this user can: "+box.Reason+".")
	add("private state", box.Enforced && box.Exposed == "", "Commands cannot read the token, the audit log or the checkpoints.",
		"Commands can reach the token and the audit log: "+cmp.Or(box.Exposed, box.Reason)+".")
	noSocket, detail := doctor.Patient{Runner: a.runner}.NoDockerSocket(ctx)
	add("no Docker socket", noSocket, detail, detail)

	for _, check := range guardChecks {
		if check.Name == "memory guard" { // Its detail is a reading that has since gone stale.
			memory := a.guard.Memory()
			check.Detail = fmt.Sprintf("Commands are kept within %s, the limit of %s.", usage.Size(memory.Limit), memory.Bound)
		}
		if check.Name != "kernel kill reports" {
			list = append(list, dashboard.Protection(check))
		}
	}
	add("checkpoints", a.history != nil, "Changes to files can be undone, except in ignored folders and .git.", "They are off, so nothing can be undone. Remove --checkpoints=false.")
	trouble := a.audit.Trouble()
	add("audit log", trouble == nil, "Every call is recorded, within "+units.BytesSize(audit.MaxSize)+". Read it with `bulkhead log`.",
		fmt.Sprintf("It cannot be written: %v.", trouble))
	return list
}
