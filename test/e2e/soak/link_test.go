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

// link is one client's connection.
type link interface {
	// call returns the reply's text and notices. That of a failure begins with its code.
	call(ctx context.Context, tool string, args rig.Args) (string, error)
	// close says goodbye, if the transport has a way to.
	close()
}

// transport opens a link, which breaks with no goodbye when wire ends.
type transport struct {
	name string
	open func(wire context.Context, a *agent) (link, error)
}

// A stateless call takes another path through the agent than one in a session.
var transports = []transport{
	{"sse", func(wire context.Context, a *agent) (link, error) {
		return openMCP(wire, "2024-11-05", &mcp.SSEClientTransport{Endpoint: a.SSE, HTTPClient: httpClient(wire)})
	}},
	{"http", streamable("2025-11-25")},
	{"stateless http", streamable("2026-07-28")},
	{"connect", connect("2025-06-18")},
	{"stateless connect", connect("2026-07-28")},
	{"rest", func(wire context.Context, a *agent) (link, error) {
		return restLink{httpClient(wire), a.Dashboard + "api/"}, nil
	}},
}

func streamable(revision string) func(context.Context, *agent) (link, error) {
	return func(wire context.Context, a *agent) (link, error) {
		return openMCP(wire, revision, &mcp.StreamableClientTransport{Endpoint: a.MCP, HTTPClient: httpClient(wire), MaxRetries: -1})
	}
}

func connect(revision string) func(context.Context, *agent) (link, error) {
	return func(wire context.Context, a *agent) (link, error) {
		return openMCP(wire, revision, &mcp.CommandTransport{Command: exec.CommandContext(wire, "docker", "exec", "-i", a.ID, "bulkhead", "connect")})
	}
}

// httpClient has sockets of its own, which close when wire ends.
func httpClient(wire context.Context) *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(wire, network, address)
		if err == nil {
			context.AfterFunc(wire, func() { _ = conn.Close() })
		}
		return conn, err
	}}}
}

type mcpLink struct{ rig.Session }

func openMCP(wire context.Context, revision string, transport mcp.Transport) (link, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "soak", Version: "1"}, nil)
	session, err := client.Connect(wire, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	return mcpLink{rig.Session{ClientSession: session}}, err
}

func (l mcpLink) call(ctx context.Context, tool string, args rig.Args) (string, error) {
	reply, err := l.Try(ctx, tool, args)
	return reply.String(), err
}

func (l mcpLink) close() { _ = l.Close() } // fails on a broken link

type restLink struct {
	client *http.Client
	base   string
}

func (l restLink) call(ctx context.Context, tool string, args rig.Args) (string, error) {
	body, err := json.Marshal(args)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.base+tool, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := l.client.Do(request)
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

func (l restLink) close() { l.client.CloseIdleConnections() }
