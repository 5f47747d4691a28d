package mcpserver

import (
	"bytes"
	"encoding/json"
	"regexp"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"

	"bulkhead/agent/fault"
)

// maxDepth bounds the nesting of a request. The deepest real one has about ten levels.
const maxDepth = 64

// vet refuses a message that should not be parsed at all.
func vet(message []byte) error {
	// encoding/json would turn such bytes into U+FFFD, and a write would then
	// store something other than what was sent.
	if !utf8.Valid(message) {
		return fault.New(fault.InvalidArgument, "the request is not valid UTF-8").Next("Encode it as UTF-8, as JSON requires.")
	}
	depth, inString := 0, false
	for i := 0; i < len(message); i++ {
		switch c := message[i]; {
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

// refusal answers a message that was not taken. id is nil where it is not known.
func refusal(id json.RawMessage, err error) mcp.JSONRPCError {
	return mcp.NewJSONRPCError(mcp.NewRequestId(id), mcp.INVALID_REQUEST, err.Error(), nil)
}

// trim takes off white space, and the byte order mark that PowerShell begins with.
func trim(message []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(message, []byte("\uFEFF")))
}

// edge is how much of each end of a refused message is searched for its id.
const edge = 256

// idAtEdge finds the id of a message that is not parsed, so that its sender
// gets the refusal and does not wait for ever. The id stands either before the
// params or after them.
func idAtEdge(head, tail []byte) json.RawMessage {
	const (
		id     = `"id"\s*:\s*(-?\d+|"[\w-]*")\s*`
		member = `"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*`
	)
	if m := regexp.MustCompile(`^\s*\{\s*(?:` + member + `,\s*)*` + id + `,`).FindSubmatch(head[:min(len(head), edge)]); m != nil && json.Valid(m[1]) {
		return m[1]
	}
	if m := regexp.MustCompile(`,\s*` + id + `(?:,\s*` + member + `)*\}\s*$`).FindSubmatch(tail[max(0, len(tail)-edge):]); m != nil && json.Valid(m[1]) {
		return m[1]
	}
	return nil
}

func isBatch(body []byte) bool { return bytes.HasPrefix(body, []byte("[")) }
