package mcpserver

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"bulkhead/internal/fault"
)

func (s *Server) routeSSE(mux *http.ServeMux) {
	// A call arrives on a POST of its own, but must end with its stream.
	var streams sync.Map
	transport := server.NewSSEServer(s.mcp,
		server.WithMessageEndpoint("/messages"),
		server.WithUseFullURLForMessageEndpoint(false),
		server.WithAppendQueryToMessageEndpoint(), // The query names the set of tools.
		server.WithKeepAliveInterval(heartbeat),
		server.WithSSEDisableLocalhostProtection(true), // See routeStreamable.
		// mcp-go allows every origin unless it is given one. accessCheck handles CORS.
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
	mux.Handle("GET /sse", unbuffered(transport.SSEHandler()))
	mux.HandleFunc("POST /sse", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", http.MethodGet)
		refuse(w, http.StatusMethodNotAllowed, fault.New(fault.InvalidArgument, "/sse is for the older HTTP+SSE transport, and this client speaks Streamable HTTP").
			Next("End the URL in /mcp, or set the client's transport to sse."))
	})
	mux.HandleFunc("POST /messages", func(w http.ResponseWriter, r *http.Request) {
		id := r.URL.Query().Get("sessionId")
		d := &delivery{
			caller: Caller{Transport: "sse", Client: r.UserAgent(), Connection: id},
			// mcp-go's notifications take a second queue, and the result would overtake them.
			notify: func(note mcp.JSONRPCNotification) {
				_ = transport.SendEventToSession(id, note) // A client that is behind may miss some progress.
			},
		}
		r, m := s.receive(w, r, d)
		if r == nil {
			return
		}
		stream, open := streams.Load(id)
		if !open {
			d.release()
			refuse(w, http.StatusNotFound, fault.New(fault.NotFound, "that SSE stream is closed").Next("Connect to /sse again."))
			return
		}
		d.connection = stream.(context.Context)
		if !isArray(m.envelope) {
			// The call outlives this handler, so callTool releases the request.
			transport.MessageHandler().ServeHTTP(w, r)
			return
		}
		defer d.release()
		if responses := s.answerBatch(r, d.caller, m.envelope); responses != nil && transport.SendEventToSession(id, responses) != nil {
			refuse(w, http.StatusServiceUnavailable, fault.New(Busy, "the batch ran, but its replies were dropped because the SSE stream is not being read").
				Next("Read the stream, and check what the calls did before you repeat them."))
			return
		}
		w.WriteHeader(http.StatusAccepted)
	})
}
