package tools

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
)

// Clients of the DevPod MCP server send two things that MCP does not define.
// These adapters turn them into the standard forms, so they take the same path
// as every other call.

const toolPrefix = "devpod_"

// MethodAsTool rewrites a request whose method is a tool's name into a call of that tool.
func MethodAsTool(message []byte) []byte {
	var request struct {
		JSONRPC string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id,omitempty"`
		Method  string          `json:"method"`
		Params  json.RawMessage `json:"params"`
	}
	if !bytes.Contains(message, []byte(toolPrefix)) || json.Unmarshal(message, &request) != nil || !strings.HasPrefix(request.Method, toolPrefix) {
		return message
	}
	// Both values are made of parts that have just been decoded, so they encode.
	request.Params, _ = json.Marshal(struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments,omitempty"`
	}{request.Method, request.Params})
	request.Method = "tools/call"
	rewritten, _ := json.Marshal(request)
	return rewritten
}

// SessionInQuery takes the session's id from /mcp?session=ID as well as from its header.
func SessionInQuery(next http.Handler) http.Handler {
	const header = "Mcp-Session-Id"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id := r.URL.Query().Get("session"); id != "" && r.Header.Get(header) == "" {
			r = r.Clone(r.Context())
			r.Header.Set(header, id)
		}
		next.ServeHTTP(w, r)
	})
}
