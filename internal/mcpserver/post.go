package mcpserver

import (
	"bytes"
	"io"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"

	"bulkhead/internal/fault"
)

// post is the body of an HTTP request. Call release once it has been answered.
type post struct {
	body    []byte
	release func()
}

// readPost returns a body that is within the limits, or why it is refused and with what status.
func (s *Server) readPost(r *http.Request) (post, int, error) {
	p, limit := post{release: func() {}}, s.options.MaxMessage
	if r.ContentLength > int64(limit) {
		return p, http.StatusRequestEntityTooLarge, oversized(limit)
	}
	rest := io.LimitReader(r.Body, int64(limit)+1)
	body, err := io.ReadAll(io.LimitReader(rest, largeRequest))
	if len(body) == largeRequest {
		p.release = s.large.acquire(r.Context())
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), rest))
		dropReadBuffers(len(body))
	}
	switch {
	case err != nil:
		return p, http.StatusBadRequest, fault.New(fault.InvalidArgument, "the request broke off: %w", err).Next("Send it again.")
	case len(body) > limit:
		return p, http.StatusRequestEntityTooLarge, oversized(limit)
	}
	p.body = trim(body)
	return p, http.StatusBadRequest, checkText(body)
}

// receive reads the JSON-RPC message or batch in a POST. It returns a request for
// mcp-go that has the message's envelope as its body and d in its context. The
// envelope of a batch is the whole batch. If the POST is refused, receive answers
// it and returns a nil request. Otherwise the caller must call d.release.
func (s *Server) receive(w http.ResponseWriter, r *http.Request, d *delivery) (*http.Request, message) {
	p, status, err := s.readPost(r)
	m := message{envelope: s.options.Rewrite(p.body)}
	if err == nil && !isArray(m.envelope) {
		m, err = parseMessage(m.envelope)
	}
	if err != nil {
		p.release()
		writeJSON(w, status, refusal(findID(p.body), err))
		return nil, m
	}
	d.arguments, d.release = m.arguments, p.release
	r = r.WithContext(withDelivery(r.Context(), d))
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(m.envelope)), int64(len(m.envelope))
	return r, m
}

// answerBatch serves the batches of revision 2025-03-26, which mcp-go refuses.
func (s *Server) answerBatch(r *http.Request, caller Caller, batch []byte) mcp.JSONRPCMessage {
	return s.newSession(caller, func(mcp.JSONRPCNotification) {}).accept(r.Context(), batch)()
}
