package mcpserver

import (
	"encoding/json"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// progressGate passes reports on until it is shut, so that none can follow
// the call's result.
type progressGate struct {
	mu   sync.Mutex
	send func(message string)
}

func (g *progressGate) report(message string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.send != nil {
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
