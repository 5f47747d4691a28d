package soak_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os/exec"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/test/rig"
)

// connection is one client's connection to the agent.
type connection interface {
	// call returns the reply's text and notices. The text of a failure begins with its code.
	call(ctx context.Context, tool string, args rig.Args) (string, error)
	// close disconnects cleanly, if the transport has a way to.
	close()
}

// transport is one way to connect. When connCtx ends, the connection is dropped without
// notice.
type transport struct {
	name string
	open func(connCtx context.Context, a *agent) (connection, error)
}

// A stateless call takes another path through the agent than one in a session.
var transports = []transport{
	{"sse", func(connCtx context.Context, a *agent) (connection, error) {
		return openMCP(connCtx, "2024-11-05", &mcp.SSEClientTransport{Endpoint: a.SSE, HTTPClient: httpClient(connCtx)})
	}},
	{"http", streamable("2025-11-25")},
	{"stateless http", streamable("2026-07-28")},
	{"connect", connect("2025-06-18")},
	{"stateless connect", connect("2026-07-28")},
	{"rest", func(connCtx context.Context, a *agent) (connection, error) {
		return restConnection{httpClient(connCtx), a.Dashboard + "api/"}, nil
	}},
}

func streamable(revision string) func(context.Context, *agent) (connection, error) {
	return func(connCtx context.Context, a *agent) (connection, error) {
		return openMCP(connCtx, revision, &mcp.StreamableClientTransport{Endpoint: a.MCP, HTTPClient: httpClient(connCtx), MaxRetries: -1})
	}
}

func connect(revision string) func(context.Context, *agent) (connection, error) {
	return func(connCtx context.Context, a *agent) (connection, error) {
		return openMCP(connCtx, revision, &mcp.CommandTransport{Command: exec.CommandContext(connCtx, "docker", "exec", "-i", a.ID, "bulkhead", "connect")})
	}
}

// httpClient returns a client whose sockets are closed when connCtx ends.
func httpClient(connCtx context.Context) *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(connCtx, network, address)
		if err == nil {
			context.AfterFunc(connCtx, func() { _ = conn.Close() })
		}
		return conn, err
	}}}
}

type mcpConnection struct{ rig.Session }

func openMCP(connCtx context.Context, revision string, transport mcp.Transport) (connection, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "soak", Version: "1"}, nil)
	session, err := client.Connect(connCtx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	return mcpConnection{rig.Session{ClientSession: session}}, err
}

func (c mcpConnection) call(ctx context.Context, tool string, args rig.Args) (string, error) {
	reply, err := c.Try(ctx, tool, args)
	return reply.String(), err
}

func (c mcpConnection) close() { _ = c.Close() } // This fails if the connection was dropped.

type restConnection struct {
	client *http.Client
	base   string
}

func (c restConnection) call(ctx context.Context, tool string, args rig.Args) (string, error) {
	body, err := json.Marshal(args)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+tool, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var result struct {
		Content []struct {
			Text string
			Data json.RawMessage
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil {
		return "", err
	}
	if len(result.Content) == 0 {
		return "", errors.New(response.Status)
	}
	var blocks []string
	for _, block := range result.Content {
		blocks = append(blocks, block.Text+string(block.Data))
	}
	return strings.Join(blocks, "\n"), nil
}

func (c restConnection) close() { c.client.CloseIdleConnections() }
