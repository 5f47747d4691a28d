package mcpserver

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"bulkhead/internal/fault"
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
		// This protection would refuse a forwarded host name. accessCheck checks Host when
		// there is no token.
		server.WithDisableLocalhostProtection(true),
		server.WithMaxRequestBodyBytes(2*maxEnvelope),
		// mcp-go would log each session that ends, and errors that the client is told of
		// anyway.
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)),
	)
	context.AfterFunc(ctx, func() { _ = transport.Shutdown(ctx) }) // This only stops its cleanup of idle sessions.
	serve := unbuffered(transport)
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		// mcp-go would open a stream for any id.
		if id := r.Header.Get(server.HeaderKeySessionID); r.Method != http.MethodGet || id == "" || ids.admit(w, id) {
			serve.ServeHTTP(w, r)
		}
	})
	mux.HandleFunc("POST /mcp", func(w http.ResponseWriter, r *http.Request) {
		// mcp-go answers for the stateless revision, and for one that it does not know.
		revision := r.Header.Get(mcp.HeaderProtocolVersion)
		hasSessions := revision == "" || (mcp.IsValidProtocolVersion(revision) && !mcp.IsModernProtocol(revision))
		d := &delivery{caller: Caller{Transport: "http", Client: r.UserAgent()}, connection: r.Context()}
		if hasSessions {
			d.caller.Connection = r.Header.Get(server.HeaderKeySessionID)
		}
		r, m := s.receive(w, r, d)
		if r == nil {
			return
		}
		defer d.release()
		switch id := d.caller.Connection; {
		case hasSessions && id == "" && needsSession(m):
			writeJSON(w, http.StatusBadRequest, refusal(findID(m.envelope), fault.New(fault.InvalidArgument, "the request has no %s header", server.HeaderKeySessionID).
				Next("Send initialize first, and then the id that its reply carries.")))
		case !hasSessions || !isArray(m.envelope):
			serve.ServeHTTP(w, r)
		case ids.admit(w, id):
			if responses := s.answerBatch(r, d.caller, m.envelope); responses != nil {
				writeJSON(w, http.StatusOK, responses)
			} else {
				w.WriteHeader(http.StatusAccepted)
			}
		}
	})
}

// needsSession reports whether a message belongs after a handshake. Without a
// session id such a message must get a 400. mcp-go would answer 404, which
// tells the client that its session has ended.
func needsSession(m message) bool {
	if isArray(m.envelope) {
		return true
	}
	params, wellFormed := m.params()
	return wellFormed && m.method != mcp.MethodInitialize && params.Meta.Revision == ""
}
