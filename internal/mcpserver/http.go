package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// heartbeat keeps port forwarders from dropping an idle stream.
const heartbeat = 20 * time.Second

// CannotListen is the code of an address that cannot be bound.
const CannotListen fault.Code = "CANNOT_LISTEN"

// HTTPOptions say who may call, and which routes there are.
type HTTPOptions struct {
	// Token returns the current token. It is called for every request.
	Token func() (string, error)
	// NoAuth serves without a token, to loopback host names only.
	NoAuth bool
	// TokenHelp is a sentence that tells a refused caller where to get the token.
	TokenHelp    string
	AllowOrigins []string

	// NoMCP leaves out /mcp, /sse and /messages.
	NoMCP bool
	// REST, if not nil, adds /api/TOOL and its documentation.
	REST *RESTOptions
	// Wrap, if not nil, sees each admitted request before the routes do, with
	// any /t/TOKEN prefix taken off.
	Wrap func(http.Handler) http.Handler
}

// Listen binds a TCP address, with an error that says what to do.
func Listen(address, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, fault.New(CannotListen, "cannot listen on %s: %w", address, err).Next("Stop what is using that port, or choose another with %s.", flag)
	}
	return listener, nil
}

// ServeListener serves HTTP until ctx ends, which also cancels running calls.
func (s *Server) ServeListener(ctx context.Context, listener net.Listener, options HTTPOptions) error {
	web := &http.Server{
		Handler:           s.Handler(ctx, options),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if web.Shutdown(grace) != nil {
		return web.Close()
	}
	return nil
}

// Handler serves the routes, with the set of tools that a URL's query names. Its background
// work ends with ctx.
func (s *Server) Handler(ctx context.Context, options HTTPOptions) http.Handler {
	options.TokenHelp = cmp.Or(options.TokenHelp, "Ask whoever runs the server for its token.")
	routes := map[*Server]http.Handler{s: s.routes(ctx, options)}
	for _, other := range s.others {
		routes[other] = other.routes(ctx, options)
	}
	var next http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		chosen, err := s.ForSet(r.URL.Query().Get(contract.ToolsParameter))
		if err != nil {
			refuse(w, http.StatusBadRequest, err)
			return
		}
		routes[chosen].ServeHTTP(w, r)
	})
	if options.Wrap != nil {
		next = options.Wrap(next)
	}
	return accessCheck{options: options, next: next}
}

func (s *Server) routes(ctx context.Context, options HTTPOptions) http.Handler {
	mux := http.NewServeMux()
	routes := "/health"
	if !options.NoMCP {
		s.routeStreamable(ctx, mux)
		s.routeSSE(mux)
		routes += ", /mcp (Streamable HTTP), /sse (HTTP+SSE)"
	}
	if options.REST != nil {
		s.routeREST(mux, *options.REST)
		routes += ", /api-docs (REST)"
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, http.StatusNotFound, fault.New(fault.NotFound, "nothing here answers %s %q", r.Method, clip(r.URL.Path)).Next("The routes are %s.", routes))
	})
	return mux
}

// unbuffered asks a reverse proxy to pass each event on as it comes.
func unbuffered(streams http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Accel-Buffering", "no")
		streams.ServeHTTP(w, r)
	})
}

type httpFailure struct {
	Error   fault.Code `json:"error"`
	Message string     `json:"message"`
}

func refuse(w http.ResponseWriter, status int, err error) {
	writeJSON(w, status, httpFailure{Error: fault.CodeOf(err), Message: err.Error()})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // This fails only when the client has gone.
}
