package rig

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Args are a tool's arguments. They are untyped so that tests can send wrong ones.
type Args map[string]any

// Session is a connection of the official MCP client, closed when its test ends.
type Session struct{ *mcp.ClientSession }

// Connect opens a session over any transport. Options may be nil.
func Connect(t testing.TB, transport mcp.Transport, options *mcp.ClientOptions) *Session {
	t.Helper()
	// An SSE stream lives as long as this context, so only the handshake is timed.
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	t.Cleanup(cancel)
	defer time.AfterFunc(Patience, cancel).Stop()
	client := mcp.NewClient(&mcp.Implementation{Name: "bulkhead-test", Version: "1"}, options)
	session, err := client.Connect(ctx, transport, nil)
	if err != nil {
		t.Fatalf("connecting: %v", err)
	}
	// Some tests end the server first, and closing then reports that.
	t.Cleanup(func() { _ = session.Close() })
	return &Session{session}
}

// Stdio starts cmd and speaks to it over its standard streams. Unless the
// caller has taken it, its standard error is shown if the test fails.
func Stdio(t testing.TB, cmd *exec.Cmd) *Session {
	t.Helper()
	if cmd.Stderr == nil {
		cmd.Stderr = logOnFailure(t, cmd)
	}
	return Connect(t, &mcp.CommandTransport{Command: cmd}, nil)
}

// SSE connects to a URL that ends in /sse.
func SSE(t testing.TB, url string) *Session {
	t.Helper()
	return Connect(t, &mcp.SSEClientTransport{Endpoint: url}, nil)
}

// HTTP connects over Streamable HTTP to a URL that ends in /mcp.
func HTTP(t testing.TB, url string) *Session {
	t.Helper()
	return Connect(t, &mcp.StreamableClientTransport{Endpoint: url}, nil)
}

// logOnFailure returns a file whose content is logged if the test fails. With a pipe, waiting
// for cmd would also wait for any daemon that inherited it.
func logOnFailure(t testing.TB, cmd *exec.Cmd) *os.File {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	Must(t, err)
	t.Cleanup(func() {
		defer log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() && len(text) > 0 {
			t.Logf("%s printed:\n%s", cmd, text)
		}
	})
	return log
}

// Reply is a tool's result.
type Reply struct {
	*mcp.CallToolResult
	// Text is the first text block, and Notices are the later ones.
	Text    string
	Notices []string
}

// String is all of the reply's text.
func (r Reply) String() string {
	return strings.Join(append([]string{r.Text}, r.Notices...), "\n")
}

// Try calls a tool and returns a protocol error instead of failing, so it
// serves goroutines and calls that are cancelled.
func (s *Session) Try(ctx context.Context, tool string, args Args) (Reply, error) {
	if args == nil {
		args = Args{}
	}
	result, err := s.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return Reply{}, err
	}
	var blocks []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			blocks = append(blocks, text.Text)
		}
	}
	if len(blocks) == 0 {
		return Reply{CallToolResult: result}, nil
	}
	return Reply{result, blocks[0], blocks[1:]}, nil
}

// Call calls a tool, whose reply may have IsError set.
func (s *Session) Call(t testing.TB, tool string, args Args) Reply {
	t.Helper()
	ctx, cancel := withTimeout(t)
	defer cancel()
	reply, err := s.Try(ctx, tool, args)
	if err != nil {
		t.Fatalf("%s: %v", tool, err)
	}
	return reply
}

// OK calls a tool that must succeed.
func (s *Session) OK(t testing.TB, tool string, args Args) Reply {
	t.Helper()
	reply := s.Call(t, tool, args)
	if reply.IsError {
		t.Fatalf("%s failed: %s", tool, reply)
	}
	return reply
}

// Refused calls a tool that must fail, with each of wants in its message.
func (s *Session) Refused(t testing.TB, tool string, args Args, wants ...string) Reply {
	t.Helper()
	reply := s.Call(t, tool, args)
	if !reply.IsError {
		t.Fatalf("%s should have been refused, but replied: %s", tool, reply)
	}
	Contains(t, reply.String(), wants...)
	return reply
}
