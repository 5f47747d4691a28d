package mcpserver

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/server"
)

// sessionTTL bounds what an abandoned client holds. An idle one loses only the
// name that it gave, since its id stays valid: see sessionIDs.
const sessionTTL = 30 * time.Second

func (s *Server) routeStreamable(ctx context.Context, mux *http.ServeMux) {
	transport := server.NewStreamableHTTPServer(s.mcp,
		server.WithSessionIdManagerResolver(&sessionIDs{}),
		server.WithSessionIdleTTL(sessionTTL),
		server.WithHeartbeatInterval(heartbeat),
		// It would refuse a forwarded name. The gate checks Host where there is no token.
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
