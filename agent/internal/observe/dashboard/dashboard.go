// Package dashboard serves the page on which a person watches the agent and
// steps in.
//
// The page asks and the agent never pushes: no call waits for a browser, a
// closed page costs nothing, and every request meets the current token. What
// its buttons do, they do by calling tools. Its files are embedded, and its
// policy lets it load nothing else and turn no text into markup.
package dashboard

import (
	"context"
	"embed"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"sync"
	"sync/atomic"

	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
)

//go:embed page
var page embed.FS

// contentPolicy lets only VS Code's built-in browser put the page in a frame.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors vscode-webview: vscode-file:; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

const maxRequest = 64 << 10

// Options are the parts of the agent that the page shows.
type Options struct {
	Log     *audit.Log
	Guard   *memguard.Guard
	Sandbox *sandbox.Sandbox
	Runner  *jobs.Runner
	History *checkpoint.History // nil if checkpoints are off

	Roots           []string
	Shell, ReadOnly bool
	Names           fault.Names

	Mode func() string
	// Call runs a tool as any client would.
	Call func(ctx context.Context, tool string, args json.RawMessage) (Reply, error)
}

// Dashboard is the page and its data.
type Dashboard struct {
	options Options
	chart   *chart
	// guardChecks start processes, so they are made once.
	guardChecks func() []memguard.Check
	// routed is set once HTTP is served. Until then nobody can see a chart.
	routed atomic.Bool
}

// New returns a dashboard, which must be closed. It does no work until a page
// asks or a command runs.
func New(options Options) *Dashboard {
	return &Dashboard{options: options, chart: &chart{read: options.Guard.Memory}, guardChecks: sync.OnceValue(options.Guard.Checks)}
}

// Observe is a jobs.Observer. It charts memory while a command runs, so that a
// page that is opened afterwards can show how close the command came to the limit.
func (d *Dashboard) Observe(context.Context, jobs.Start) jobs.Listener {
	release := func() {}
	if d.routed.Load() {
		release = d.chart.hold()
	}
	return func(event jobs.Event) []string {
		if event.Kind != jobs.Detached {
			release()
		}
		return nil
	}
}

// Close ends the sampling.
func (d *Dashboard) Close() { d.chart.close() }

// Route adds the page at / and all that it needs under /dashboard/.
func (d *Dashboard) Route(mux *http.ServeMux) {
	d.routed.Store(true)
	handle := func(pattern string, handler http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", contentPolicy)
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
			handler(w, r)
		})
	}
	handle("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, "index.html") })
	handle("GET /dashboard/{file}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, r.PathValue("file")) })
	handle("POST /dashboard/about", answer(d.about))
	handle("POST /dashboard/state", answer(d.state))
	handle("POST /dashboard/steps", answer(d.steps))
	handle("POST /dashboard/call", answer(d.call))
}

// serveFile names the type itself: package mime would read the machine's own
// tables, which cost memory and can be wrong.
func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	types := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content) // fails only when the page has gone
}

// failure has the shape of the server's own refusals.
type failure struct {
	Code    fault.Code `json:"error"`
	Message string     `json:"message"`
}

// answer makes a handler of a function from one JSON value to another.
func answer[Q, A any](ask func(context.Context, Q) (A, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		var question Q
		var reply A
		err := json.NewDecoder(io.LimitReader(r.Body, maxRequest)).Decode(&question)
		if err != nil {
			err = fault.New(fault.InvalidArgument, "the request cannot be read: %w", err).Next("Reload the page.")
		} else {
			reply, err = ask(r.Context(), question)
		}
		// Encoding fails only when the page has gone.
		if err != nil {
			w.WriteHeader(http.StatusUnprocessableEntity)
			_ = json.NewEncoder(w).Encode(failure{fault.CodeOf(err), err.Error()})
			return
		}
		_ = json.NewEncoder(w).Encode(reply)
	}
}
