package bridge

import (
	"encoding/json"
	"fmt"

	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Disconnected means that the link into the workspace broke.
const Disconnected fault.Code = "DISCONNECTED"

// maxMessage is the longest line that the bridge takes from a workspace.
const maxMessage = 32 << 20

var (
	errTooLong = fault.New(fault.TooLarge, "the workspace sent a message of more than %d MiB, so the bridge hung up during this call", maxMessage>>20).
			Next("It was not repeated. Check its effect, and ask for less; the next call reconnects.")
	errLost = fault.New(Disconnected, "the workspace went away during this call, which may or may not have taken effect").
		Next("It was not repeated. Check its effect before you call again; the next call reconnects.")
	errNotSent = fault.New(Disconnected, "the workspace went away before this call was sent").
			Next("Call again; the next call reconnects.")
)

// message holds the fields of a JSON-RPC message that the bridge needs to route it.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	valid  bool
}

// parse reads a line's id and method. It never fails, because the agent is the one that
// answers a malformed message.
func parse(line []byte) message {
	var m message
	if json.Unmarshal(line, &m) != nil {
		return message{valid: json.Valid(line)}
	}
	m.valid = true
	return m
}

func (m message) isRequest() bool { return m.Method != "" && m.ID != nil }

// key returns the id in a form that is the same however the JSON string was escaped.
func (m message) key() string {
	var text string
	if json.Unmarshal(m.ID, &text) == nil {
		return `"` + text
	}
	return string(m.ID)
}

// The next four functions read one field from a line that has been parsed before. They ignore
// errors, so a field that is missing or has the wrong type stays empty.

func cancelledKey(line []byte) string {
	var m struct {
		Params struct{ RequestID json.RawMessage }
	}
	_ = json.Unmarshal(line, &m)
	return message{ID: m.Params.RequestID}.key()
}

func resultOf(line []byte) []byte {
	var m struct{ Result json.RawMessage }
	_ = json.Unmarshal(line, &m)
	return m.Result
}

func withID(initialize []byte, id string) []byte {
	m := struct{ Params json.RawMessage }{Params: []byte(`{}`)}
	_ = json.Unmarshal(initialize, &m)
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":"initialize","params":%s}`+"\n", id, m.Params)
}

func offlineInitializeResult(initialize []byte, dialErr error) []byte {
	var m struct {
		Params struct{ ProtocolVersion string }
	}
	_ = json.Unmarshal(initialize, &m)
	return fmt.Appendf(nil,
		`{"protocolVersion":%s,"capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"bulkhead","version":%s},"instructions":%s}`,
		quote(m.Params.ProtocolVersion), quote(contract.Version),
		quote("The tools of this server appear once its workspace is up. When the connection was made: "+dialErr.Error()))
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}

func success(request message, result []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result)
}

// failure builds the reply to a request that failed. A tool call gets an isError result,
// because clients show those to the model.
func failure(request message, err error) []byte {
	const internalError = -32603
	text := quote(string(fault.CodeOf(err)) + ": " + err.Error())
	if request.Method == "tools/call" {
		return success(request, fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":true,"resultType":"complete"}`, text))
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`+"\n", request.ID, internalError, text)
}
