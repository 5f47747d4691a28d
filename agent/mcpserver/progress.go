package mcpserver

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// progressGate passes reports on until the call is cancelled or the gate is
// shut, so that none follows a cancellation or the result.
type progressGate struct {
	call context.Context
	mu   sync.Mutex
	send func(message string)
}

func (g *progressGate) report(message string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.send != nil && g.call.Err() == nil {
		g.send(message)
	}
}

func (g *progressGate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.send = nil
}

// progressTo numbers a call's reports and sends them as notifications. The
// client asked for none, and the result is nil, if it gave no token.
func progressTo(token json.RawMessage, send func(mcp.JSONRPCNotification)) func(string) {
	if isAbsent(token) {
		return nil
	}
	count := 0
	return func(message string) {
		count++
		note := mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION}
		note.Method = string(mcp.MethodNotificationProgress)
		note.Params.AdditionalFields = map[string]any{"progressToken": token, "progress": count, "message": message}
		send(note)
	}
}
