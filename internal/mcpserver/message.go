package mcpserver

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"

	"bulkhead/internal/fault"
)

const (
	// maxDepth bounds the nesting of a request. The deepest real one has about ten levels.
	maxDepth = 64
	// maxEnvelope bounds what mcp-go parses of a message.
	maxEnvelope = 256 << 10
)

// message is one JSON-RPC message, with a tool call's arguments taken out of it.
// mcp-go gets only the envelope. It would keep several copies of the arguments,
// and decode them into maps before any limit could be checked.
type message struct {
	envelope  []byte
	arguments json.RawMessage
	id        json.RawMessage
	method    mcp.MCPMethod
}

// parseMessage splits raw. It leaves it to mcp-go to report malformed JSON.
func parseMessage(raw []byte) (message, error) {
	m := message{envelope: raw}
	var params json.RawMessage
	for name, value := range elements(raw) {
		switch {
		case name == "id":
			m.id = value
		case name == "method" && value[0] == '"':
			m.method = mcp.MCPMethod(unquote(value))
		case name == "params":
			params = value
		}
	}
	if m.method == mcp.MethodToolsCall {
		for name, value := range elements(params) {
			if name == "arguments" {
				m.arguments = value
			}
		}
	}
	if size := len(raw) - len(m.arguments); size > maxEnvelope {
		return m, fault.New(fault.TooLarge, "the request has more than %d bytes outside a tool's arguments, or is not valid JSON", maxEnvelope).
			Next("Send a tools/call with the content in params.arguments.")
	}
	if m.arguments != nil {
		start := cap(raw) - cap(m.arguments) // The arguments are a slice of raw.
		m.envelope = slices.Concat(raw[:start], []byte("null"), raw[start+len(m.arguments):])
	}
	return m, nil
}

// routingParams are the params that a transport reads itself.
type routingParams struct {
	RequestID  json.RawMessage `json:"requestId"`
	ClientInfo struct {
		Name string `json:"name"`
	} `json:"clientInfo"`
	Meta struct {
		Revision string `json:"io.modelcontextprotocol/protocolVersion"`
	} `json:"_meta"`
}

// params also reports whether the message is well formed.
func (m message) params() (routingParams, bool) {
	var whole struct {
		Params routingParams `json:"params"`
	}
	err := json.Unmarshal(m.envelope, &whole)
	return whole.Params, err == nil
}

// checkText refuses a request that should not be parsed at all.
func checkText(request []byte) error {
	// A JSON parser would turn such bytes into U+FFFD, and a write would then
	// store something other than what was sent.
	if !utf8.Valid(request) {
		return fault.New(fault.InvalidArgument, "the request is not valid UTF-8").Next("Encode it as UTF-8, as JSON requires.")
	}
	depth, inString := 0, false
	for i := 0; i < len(request); i++ {
		switch c := request[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '[' || c == '{':
			if depth++; depth > maxDepth {
				return fault.New(fault.TooLarge, "the request nests more than %d levels deep", maxDepth).Next("Send the arguments as the tool's schema declares them.")
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return nil
}

func oversized(limit int) error {
	return fault.New(fault.TooLarge, "the request is larger than the limit of %d bytes", limit).Next("Send the content in several smaller calls.")
}

// refusal is the reply to a message that was refused. id is nil if it is not known.
func refusal(id json.RawMessage, err error) mcp.JSONRPCError {
	return mcp.NewJSONRPCError(mcp.NewRequestId(id), mcp.INVALID_REQUEST, err.Error(), nil)
}

// trim takes off white space, and the byte order mark that PowerShell begins with.
func trim(request []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(request, []byte("\uFEFF")))
}

// idWindow is how much of each end of a refused request is searched for its id.
const idWindow = 256

// findID finds the id of a request that is not parsed, so that its sender gets
// the refusal and does not wait for ever. The id stands either before the params
// or after them.
func findID(request []byte) json.RawMessage {
	const (
		id     = `"id"\s*:\s*(-?\d+|"[\w-]*")\s*`
		member = `"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*`
	)
	head, tail := request[:min(len(request), idWindow)], request[max(0, len(request)-idWindow):]
	if m := regexp.MustCompile(`^\s*\{\s*(?:` + member + `,\s*)*` + id + `,`).FindSubmatch(head); m != nil && json.Valid(m[1]) {
		return m[1]
	}
	if m := regexp.MustCompile(`,\s*` + id + `(?:,\s*` + member + `)*\}\s*$`).FindSubmatch(tail); m != nil && json.Valid(m[1]) {
		return m[1]
	}
	return nil
}
