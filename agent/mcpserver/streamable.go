package mcpserver

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"bulkhead/agent/fault"
)

// sessionTTL bounds what an abandoned client holds. An idle one loses only the
// name that it gave, since its id stays valid: see sessionIDs.
const sessionTTL = 30 * time.Second

func (s *Server) routeStreamable(ctx context.Context, mux *http.ServeMux) {
	ids := &sessionIDs{}
	transport := server.NewStreamableHTTPServer(s.mcp,
		server.WithSessionIdManagerResolver(ids),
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
	serve := unbuffered(transport)
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		// mcp-go would open a stream for any id.
		if id := r.Header.Get(server.HeaderKeySessionID); r.Method != http.MethodGet || id == "" || ids.admit(w, id) {
			serve.ServeHTTP(w, r)
		}
	})
	mux.Handle("POST /mcp", s.vetted("http", func(w http.ResponseWriter, r *http.Request, p post) {
		defer p.done()
		revision := r.Header.Get(mcp.HeaderProtocolVersion)
		// mcp-go answers for the stateless revision, and for one that it does not know.
		hasSessions := revision == "" || (mcp.IsValidProtocolVersion(revision) && !mcp.IsModernProtocol(revision))
		id := r.Header.Get(server.HeaderKeySessionID)
		switch {
		case hasSessions && id == "" && needsSession(p.body):
			writeJSON(w, http.StatusBadRequest, refusal(idAtEdge(p.body, p.body), fault.New(fault.InvalidArgument, "the request has no %s header", server.HeaderKeySessionID).
				Next("Send initialize first, and then the id that its reply carries.")))
		case !hasSessions || !isBatch(p.body):
			serve.ServeHTTP(w, r)
		case ids.admit(w, id):
			if responses := s.answerBatch(r.Context(), p.body); responses != nil {
				writeJSON(w, http.StatusOK, responses)
			} else {
				w.WriteHeader(http.StatusAccepted)
			}
		}
	}))
}

// needsSession reports whether a message belongs after a handshake. Without a
// session id it is due a 400. mcp-go's 404 would say that a session has ended.
func needsSession(message []byte) bool {
	var e envelope
	return isBatch(message) || (json.Unmarshal(message, &e) == nil && e.Method != mcp.MethodInitialize && e.Params.Meta.Revision == "")
}
