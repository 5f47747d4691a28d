package mcpserver

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"

	"bulkhead/agent/fault"
)

// vetted passes on a JSON-RPC request whose body is within the limits.
func (s *Server) vetted(transport string, next func(w http.ResponseWriter, r *http.Request, body []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, status, err := s.readBody(r)
		if err != nil {
			writeJSON(w, status, refusal(idAtEdge(body, body), err))
			return
		}
		body = s.options.Rewrite(body)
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
	return trim(body), http.StatusBadRequest, vet(body)
}

// answerBatch serves the batches of revision 2025-03-26, which mcp-go refuses.
func (s *Server) answerBatch(ctx context.Context, batch []byte) mcp.JSONRPCMessage {
	return s.newSession(callerOf(ctx), func(mcp.JSONRPCNotification) {}).accept(ctx, batch)()
}
