package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"bulkhead/test/rig"
)

// Client speaks MCP to a server's standard streams, one request at a time. The
// official client's own cost per call would hide the differences between servers.
type Client struct {
	// PID is the server's process id.
	PID int
	// Close ends the server. It is also called when the benchmark ends.
	Close func()

	t        testing.TB
	requests *json.Encoder
	replies  *json.Decoder
	lastID   int
}

// Dial starts cmd and performs the MCP handshake.
func Dial(t testing.TB, cmd *exec.Cmd) *Client {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	rig.Must(t, err)
	stdout, err := cmd.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, cmd.Start())
	client := &Client{PID: cmd.Process.Pid, t: t, requests: json.NewEncoder(stdin), replies: json.NewDecoder(stdout)}
	client.Close = sync.OnceFunc(func() {
		_ = stdin.Close()
		_, _ = io.Copy(io.Discard, stdout)
		_ = cmd.Wait()
	})
	t.Cleanup(client.Close)

	client.request("initialize", json.RawMessage(
		`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bulkhead-bench","version":"1"}}`))
	rig.Must(t, client.requests.Encode(message{Version: "2.0", Method: "notifications/initialized"}))
	return client
}

type message struct {
	Version string `json:"jsonrpc"`
	ID      int    `json:"id,omitempty"`
	Method  string `json:"method"`
	Params  any    `json:"params,omitempty"`
}

// result has the fields of every result that a Client reads.
type result struct {
	IsError bool
	Content []struct{ Text string }
	Tools   []json.RawMessage
}

func (c *Client) request(method string, params any) result {
	c.lastID++
	rig.Must(c.t, c.requests.Encode(message{"2.0", c.lastID, method, params}))
	for {
		var reply struct {
			ID     int
			Result result
			Error  json.RawMessage
		}
		rig.Must(c.t, c.replies.Decode(&reply))
		if reply.Error != nil || reply.Result.IsError {
			c.t.Fatalf("%s %v failed: %s%v", method, params, reply.Error, reply.Result.Content)
		}
		if reply.ID == c.lastID {
			return reply.Result
		}
	}
}

// Tools returns the declarations that the server lists.
func (c *Client) Tools() []json.RawMessage {
	return c.request("tools/list", nil).Tools
}

// Call calls a tool, which must succeed, and returns its first block of text.
func (c *Client) Call(tool string, args rig.Args) string {
	content := c.request("tools/call", rig.Args{"name": tool, "arguments": args}).Content
	if len(content) == 0 {
		c.t.Fatalf("%s replied with no content", tool)
	}
	return content[0].Text
}

// Memory returns a line of /proc/PID/status in MiB: "VmRSS", its private part
// "RssAnon", or its peak "VmHWM".
func Memory(t testing.TB, pid int, field string) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	rig.Must(t, err)
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	var kiB float64
	_, err = fmt.Sscan(rest, &kiB)
	rig.Must(t, err)
	return kiB / 1024
}
