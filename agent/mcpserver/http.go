package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"bulkhead/agent/fault"
)

const (
	// heartbeat keeps port forwarders from dropping an idle stream.
	heartbeat = 20 * time.Second
	// sessionTTL bounds what an abandoned client holds. A live client loses
	// nothing by it, since its id stays valid: see sessionIDs.
	sessionTTL = 30 * time.Second
)

// CannotListen is the code of an address that cannot be bound.
const CannotListen fault.Code = "CANNOT_LISTEN"

// HTTPOptions say who may call, and which routes there are.
type HTTPOptions struct {
	// Token gives the current token. It is asked on every request.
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

// Handler serves the routes. Its background work ends with ctx.
func (s *Server) Handler(ctx context.Context, options HTTPOptions) http.Handler {
	options.TokenHelp = cmp.Or(options.TokenHelp, "Ask whoever runs the server for its token.")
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
	var next http.Handler = mux
	if options.Wrap != nil {
		next = options.Wrap(mux)
	}
	return gate{options: options, next: next}
}

// mcp-go's own Host check is turned off on both transports: it would refuse a
// forwarded name, and the gate has a stricter one for when there is no token.

func (s *Server) routeStreamable(ctx context.Context, mux *http.ServeMux) {
	transport := server.NewStreamableHTTPServer(s.mcp,
		server.WithSessionIdManagerResolver(&sessionIDs{}),
		server.WithSessionIdleTTL(sessionTTL),
		server.WithHeartbeatInterval(heartbeat),
		server.WithDisableLocalhostProtection(true),
		server.WithMaxRequestBodyBytes(int64(s.options.MaxMessage)),
		// It logs each session that ends, and errors that the client is told of anyway.
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)),
		server.WithHTTPContextFunc(func(ctx context.Context, r *http.Request) context.Context {
			return context.WithValue(ctx, connectionKey{}, r.Context())
		}),
	)
	context.AfterFunc(ctx, func() { _ = transport.Shutdown(ctx) }) // only stops its sweeper
	mux.Handle("/mcp", transport)
	mux.Handle("POST /mcp", s.vetted("http", func(w http.ResponseWriter, r *http.Request, body []byte) {
		if !isBatch(body) {
			transport.ServeHTTP(w, r)
		} else if responses := s.answerBatch(r.Context(), body); responses != nil {
			writeJSON(w, http.StatusOK, responses)
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
}

func (s *Server) routeSSE(mux *http.ServeMux) {
	// A call arrives on a POST of its own, but must end with its stream.
	var streams sync.Map
	transport := server.NewSSEServer(s.mcp,
		server.WithMessageEndpoint("/messages"),
		server.WithUseFullURLForMessageEndpoint(false),
		server.WithKeepAliveInterval(heartbeat),
		server.WithSSEDisableLocalhostProtection(true),
		server.WithSSEMaxRequestBodyBytes(int64(s.options.MaxMessage)),
		// Unless it has some origin to allow, mcp-go allows all. The gate does CORS.
		server.WithSSECORS(server.WithCORSAllowedOrigins("none.invalid")),
		server.WithDynamicBasePath(func(r *http.Request, _ string) string {
			prefix, _ := r.Context().Value(prefixKey{}).(string)
			return prefix
		}),
		server.WithSessionIDGenerator(func(stream context.Context, _ *http.Request) (string, error) {
			id := rand.Text()
			streams.Store(id, stream)
			context.AfterFunc(stream, func() { streams.Delete(id) })
			return id, nil
		}),
	)
	mux.Handle("GET /sse", transport.SSEHandler())
	mux.HandleFunc("POST /sse", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", http.MethodGet)
		refuse(w, http.StatusMethodNotAllowed, fault.New(fault.InvalidArgument, "/sse is for the older HTTP+SSE transport, and this client speaks Streamable HTTP").
			Next("End the URL in /mcp, or set the client's transport to sse."))
	})
	mux.Handle("POST /messages", s.vetted("sse", func(w http.ResponseWriter, r *http.Request, body []byte) {
		id := r.URL.Query().Get("sessionId")
		stream, open := streams.Load(id)
		switch {
		case !open:
			refuse(w, http.StatusNotFound, fault.New(fault.NotFound, "that SSE stream is closed").Next("Connect to /sse again."))
		case !isBatch(body):
			transport.MessageHandler().ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), connectionKey{}, stream)))
		default:
			if responses := s.answerBatch(r.Context(), body); responses != nil {
				_ = transport.SendEventToSession(id, responses) // fails only when the client has gone
			}
			w.WriteHeader(http.StatusAccepted)
		}
	}))
}

func isBatch(body []byte) bool { return bytes.HasPrefix(body, []byte("[")) }

// answerBatch serves the batches of revision 2025-03-26, which mcp-go refuses.
func (s *Server) answerBatch(ctx context.Context, batch []byte) mcp.JSONRPCMessage {
	return s.newSession(callerOf(ctx), func(mcp.JSONRPCNotification) {}).accept(ctx, batch)()
}

// vetted passes on a JSON-RPC request whose body is within the limits.
func (s *Server) vetted(transport string, next func(w http.ResponseWriter, r *http.Request, body []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, status, err := s.readBody(r)
		if err != nil {
			writeJSON(w, status, refusal(idAtEdge(body, body), err))
			return
		}
		body = s.options.Rewrite(bytes.TrimSpace(body))
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		next(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, Caller{transport, r.UserAgent()})), body)
	}
}

// readBody returns a request's body, or why it is refused and with what status.
func (s *Server) readBody(r *http.Request) ([]byte, int, error) {
	limit := s.options.MaxMessage
	if r.ContentLength > int64(limit) {
		return nil, http.StatusRequestEntityTooLarge, oversized(limit)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
	switch {
	case err != nil:
		return nil, http.StatusBadRequest, fault.New(fault.InvalidArgument, "the request broke off: %w", err).Next("Send it again.")
	case len(body) > limit:
		return nil, http.StatusRequestEntityTooLarge, oversized(limit)
	}
	return body, http.StatusBadRequest, vet(body)
}
