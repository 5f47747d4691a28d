package cli

import (
	"context"
	"encoding/json"
	"net/http"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/observe/dashboard"
	"bulkhead/agent/internal/observe/metrics"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// httpToken gives the token that HTTP needs, which is empty with --no-auth.
func httpToken(settings config.Settings, dir statedir.Dir) (string, error) {
	switch {
	case settings.NoAuth:
		return "", nil
	case settings.Token != "":
		return settings.Token, nil
	default:
		return daemon.TokenFile(dir).Load()
	}
}

func (a *agent) httpOptions() mcpserver.HTTPOptions {
	return mcpserver.HTTPOptions{
		Token:        func() (string, error) { return httpToken(a.settings, a.state) },
		NoAuth:       a.settings.NoAuth,
		TokenHelp:    "Run `bulkhead url` where the agent runs, and use the URL that it prints.",
		AllowOrigins: a.settings.AllowOrigins,
		REST:         &mcpserver.RESTOptions{DataTools: []string{"shell_exec"}},
		Wrap:         a.addRoutes,
	}
}

// addRoutes adds the metrics and the dashboard to the MCP server's routes. All of them require
// the token.
func (a *agent) addRoutes(server http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", server)
	mux.Handle("GET /metrics", a.counters.Handler(func() metrics.Gauges {
		return metrics.Gauges{Version: contract.Version, Memory: a.guard.Memory(), Commands: len(a.runner.Running())}
	}))
	a.dashboard.Route(mux)
	return mux
}

func (a *agent) callFromDashboard(ctx context.Context, tool string, args json.RawMessage) (dashboard.Reply, error) {
	// Plan mode restricts only the model, so a person can still undo its work.
	reply, err := a.server.Call(ctx, mcpserver.Request{Tool: tool, Args: args, Caller: mcpserver.Caller{Transport: audit.DashboardTransport}, DespitePlan: true})
	return dashboard.Reply{Text: reply.Text, Partial: reply.Partial}, err
}

// admitToDashboard refuses a request that lacks the key which --strict demands. It refreshes
// the masks as a call does, since the page reads diffs without one.
func (a *agent) admitToDashboard(ctx context.Context, key string) error {
	if !a.settings.Strict {
		return nil
	}
	a.strict.Refresh(ctx)
	want, err := dashboardKey(a.state).Load()
	if err == nil && !mcpserver.SameToken(key, want) {
		err = fault.New(mcpserver.Unauthorized, "with --strict the dashboard needs a key besides the token").
			Next("Open the whole Dashboard URL that `bulkhead url` or `hostctl forward` prints.")
	}
	return err
}
