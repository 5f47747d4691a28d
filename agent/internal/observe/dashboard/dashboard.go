// Package dashboard serves the page on which a person watches the agent and
// steps in.
//
// The page polls and the agent never pushes. So no call waits for a browser, a closed page
// costs nothing, and every request is checked against the current token. The page's buttons
// work by calling tools. Its files are embedded, and its Content Security Policy lets it load
// nothing else and turn no text into markup.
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

	"bulkhead/agent/internal/fs/roots"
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

	Roots           *roots.Set
	Shell, ReadOnly bool
	Names           fault.Names

	Mode func() string
	// Admit checks the key in the page's URL, before any data is sent or any button works. It also
	// brings the masks of Log and History up to date.
	Admit func(ctx context.Context, key string) error
	// Call runs a tool as any client would, but also in plan mode.
	Call func(ctx context.Context, tool string, args json.RawMessage) (Reply, error)
}

// Dashboard is the page and its data.
type Dashboard struct {
	options Options
	chart   *chart
	// guardChecks runs the guard's checks once and caches the result, because they start
	// processes.
	guardChecks func() []memguard.Check
	// routed is set once HTTP is served. Until then nobody can see a chart.
	routed atomic.Bool
	// described holds the last list of steps, whose files need not be read again.
	described atomic.Pointer[[]step]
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
		release = d.chart.keepSampling()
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
			if r.Method == http.MethodPost {
				if err := d.options.Admit(r.Context(), r.URL.Query().Get("key")); err != nil {
					refuse(w, http.StatusForbidden, err)
					return
				}
			}
			handler(w, r)
		})
	}
	handle("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, "index.html") })
	handle("GET /dashboard/{file}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, r.PathValue("file")) })
	handle("POST /dashboard/about", jsonHandler(d.about))
	handle("POST /dashboard/state", jsonHandler(d.state))
	handle("POST /dashboard/steps", jsonHandler(d.steps))
	handle("POST /dashboard/search", jsonHandler(d.search))
	handle("POST /dashboard/result", jsonHandler(d.result))
	handle("POST /dashboard/changes", jsonHandler(d.changes))
	handle("POST /dashboard/diff", jsonHandler(d.diff))
	handle("POST /dashboard/conflicts", jsonHandler(d.conflicts))
	handle("POST /dashboard/versions", jsonHandler(d.versions))
	handle("POST /dashboard/call", jsonHandler(d.call))
}

// serveFile serves an embedded file. It sets the content type itself, because package mime
// would read the machine's own tables, which cost memory and can be wrong.
func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	types := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content) // This fails only if the browser has disconnected.
}

// errorReply has the same JSON shape as the MCP server's HTTP errors.
type errorReply struct {
	Code    fault.Code `json:"error"`
	Message string     `json:"message"`
}

func refuse(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(errorReply{fault.CodeOf(err), err.Error()}) // This fails only if the browser has disconnected.
}

// jsonHandler turns a function into a handler that decodes its argument from the request and
// encodes its result.
func jsonHandler[Q, A any](handle func(context.Context, Q) (A, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		var request Q
		var reply A
		err := json.NewDecoder(io.LimitReader(r.Body, maxRequest)).Decode(&request)
		if err != nil {
			err = fault.New(fault.InvalidArgument, "the request cannot be read: %w", err).Next("Reload the page.")
		} else {
			reply, err = handle(r.Context(), request)
		}
		if err != nil {
			refuse(w, http.StatusUnprocessableEntity, err)
			return
		}
		_ = json.NewEncoder(w).Encode(reply) // This fails only if the browser has disconnected.
	}
}
