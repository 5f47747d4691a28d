package mcpserver

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"

	"bulkhead/agent/fault"
)

// post is a request's body. Call done once it has been answered.
type post struct {
	body []byte
	done func()
}

// vetted passes on a JSON-RPC request whose body is within the limits.
func (s *Server) vetted(transport string, next func(http.ResponseWriter, *http.Request, post)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p, status, err := s.readPost(r)
		if err != nil {
			p.done()
			writeJSON(w, status, refusal(idAtEdge(p.body, p.body), err))
			return
		}
		p.body = s.options.Rewrite(p.body)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(p.body)), int64(len(p.body))
		next(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, Caller{transport, r.UserAgent()})), p)
	}
}

// readPost also says why a body is refused, and with what status.
func (s *Server) readPost(r *http.Request) (post, int, error) {
	p, limit := post{done: func() {}}, s.options.MaxMessage
	if r.ContentLength > int64(limit) {
		return p, http.StatusRequestEntityTooLarge, oversized(limit)
	}
	rest := io.LimitReader(r.Body, int64(limit)+1)
	body, err := io.ReadAll(io.LimitReader(rest, bulkySize))
	if len(body) == bulkySize {
		p.done = s.awaitBulkyTurn(r.Context())
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), rest))
	}
	switch {
	case err != nil:
		return p, http.StatusBadRequest, fault.New(fault.InvalidArgument, "the request broke off: %w", err).Next("Send it again.")
	case len(body) > limit:
		return p, http.StatusRequestEntityTooLarge, oversized(limit)
	}
	p.body = trim(body)
	return p, http.StatusBadRequest, vet(body)
}

// answerBatch serves the batches of revision 2025-03-26, which mcp-go refuses.
func (s *Server) answerBatch(ctx context.Context, batch []byte) mcp.JSONRPCMessage {
	return s.newSession(callerOf(ctx), func(mcp.JSONRPCNotification) {}).accept(ctx, batch)()
}
