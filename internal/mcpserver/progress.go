package mcpserver

import (
	"context"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// progressReporter forwards reports until the call is cancelled or close is called, so that
// none follows a cancellation or the result.
type progressReporter struct {
	call context.Context
	mu   sync.Mutex
	send func(message string)
}

func (r *progressReporter) report(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.send != nil && r.call.Err() == nil {
		r.send(message)
	}
}

func (r *progressReporter) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send = nil
}

// progressSender returns a function that numbers a call's reports and sends them
// as notifications, through notify if that is not nil.
func (s *Server) progressSender(ctx context.Context, token mcp.ProgressToken, notify func(mcp.JSONRPCNotification)) func(string) {
	count := 0
	return func(message string) {
		count++
		note := mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION}
		note.Method = string(mcp.MethodNotificationProgress)
		note.Params.AdditionalFields = map[string]any{"progressToken": token, "progress": count, "message": message}
		if notify != nil {
			notify(note)
		} else {
			_ = s.mcp.SendNotificationToClient(ctx, note.Method, note.Params.AdditionalFields) // A client that is behind may miss some progress.
		}
	}
}
