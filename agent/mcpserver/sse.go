package mcpserver

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"bulkhead/agent/fault"
)

func (s *Server) routeSSE(mux *http.ServeMux) {
	// A call arrives on a POST of its own, but must end with its stream.
	var streams sync.Map
	transport := server.NewSSEServer(s.mcp,
		server.WithMessageEndpoint("/messages"),
		server.WithUseFullURLForMessageEndpoint(false),
		server.WithKeepAliveInterval(heartbeat),
		server.WithSSEDisableLocalhostProtection(true), // as for Streamable HTTP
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
	mux.Handle("GET /sse", unbuffered(transport.SSEHandler()))
	mux.HandleFunc("POST /sse", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", http.MethodGet)
		refuse(w, http.StatusMethodNotAllowed, fault.New(fault.InvalidArgument, "/sse is for the older HTTP+SSE transport, and this client speaks Streamable HTTP").
			Next("End the URL in /mcp, or set the client's transport to sse."))
	})
	mux.Handle("POST /messages", s.vetted("sse", func(w http.ResponseWriter, r *http.Request, p post) {
		id := r.URL.Query().Get("sessionId")
		stream, open := streams.Load(id)
		if !open {
			p.done()
			refuse(w, http.StatusNotFound, fault.New(fault.NotFound, "that SSE stream is closed").Next("Connect to /sse again."))
			return
		}
		if !isBatch(p.body) {
			ctx := context.WithValue(r.Context(), connectionKey{}, stream)
			ctx = context.WithValue(ctx, endTurnKey{}, p.done) // the call outlives this handler
			// mcp-go's notifications take a second queue, and the result would overtake them.
			ctx = context.WithValue(ctx, notifierKey{}, func(note mcp.JSONRPCNotification) {
				_ = transport.SendEventToSession(id, note) // a client that is behind may miss some progress
			})
			transport.MessageHandler().ServeHTTP(w, r.WithContext(ctx))
			return
		}
		defer p.done()
		if responses := s.answerBatch(r.Context(), p.body); responses != nil && transport.SendEventToSession(id, responses) != nil {
			refuse(w, http.StatusServiceUnavailable, fault.New(Busy, "the batch ran, but its replies were dropped because the SSE stream is not being read").
				Next("Read the stream, and check what the calls did before you repeat them."))
			return
		}
		w.WriteHeader(http.StatusAccepted)
	}))
}
