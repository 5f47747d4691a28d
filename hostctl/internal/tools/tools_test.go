package tools

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/hostctl/internal/workspace/workspacetest"
	"bulkhead/internal/mcpserver"
)

// providerList implements Providers.
type providerList []devpod.Provider

func (l *providerList) Providers(context.Context) ([]devpod.Provider, error) { return *l, nil }

func (l *providerList) AddProvider(_ context.Context, name string, _ devpod.Options, _ io.Writer) error {
	*l = append(*l, devpod.Provider{Name: name})
	return nil
}

// client is an MCP client of a service that has a fake backend and one allowed folder.
type client struct {
	t *testing.T
	*workspacetest.Backend
	service *Service
	session *mcp.ClientSession
	// source is the allowed folder, as a JSON string.
	source string
}

func connect(t *testing.T) client {
	backend, allowed := workspacetest.New("fake"), workspacetest.Folder(t, "allowed")
	service := &Service{
		Host: workspacetest.Host(t, backend), Providers: &providerList{},
		Template: workspace.Request{Allowed: []string{allowed}}, Lifetime: t.Context(),
	}
	server := mcpserver.New(mcpserver.Options{Name: "test", ToolSet: mcpserver.ToolSet{Tools: service.Tools()}, Log: slog.New(slog.DiscardHandler)})
	near, far := net.Pipe()
	go func() { _ = server.ServeStream(t.Context(), "stdio", far, far) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: near, Writer: near}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = far.Close() })
	return client{t, backend, service, session, strconv.Quote(allowed)}
}

// expect calls a tool, and checks that its result or its refusal holds each of wants.
func (c client) expect(tool, arguments string, wants ...string) {
	c.t.Helper()
	result, err := c.session.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		c.t.Fatal(err)
	}
	text := result.Content[0].(*mcp.TextContent).Text
	for _, want := range wants {
		if !strings.Contains(text, want) {
			c.t.Errorf("%s %s: want %q in %.500s", tool, arguments, want, text)
		}
	}
}

const app = `{"name": "app"}`

func TestTheToolsTakeAWorkspaceThroughItsLife(t *testing.T) {
	c := connect(t)
	c.expect("devpod_createWorkspace", `{"name": "app", "provider": "docker", "ide": "vscode", "source": `+c.source+`}`, "was created", "open it with: vscode app")
	c.expect("devpod_status", app, `{"id":"app","context":"default","provider":"docker","state":"Running"}`)
	c.expect("devpod_listWorkspaces", `{}`, `"name":"app"`)
	c.expect("devpod_stopWorkspace", app, "was stopped")
	c.expect("devpod_ssh", app, "NOT_RUNNING")
	c.expect("devpod_startWorkspace", app, "was started")
	c.expect("devpod_ssh", app, "can be reached")
	c.expect("devpod_deleteWorkspace", app, "Deleted app")
	c.expect("devpod_status", app, "NOT_FOUND")
}

func TestStatusUsesDevPodsWords(t *testing.T) {
	c := connect(t)
	c.Add(workspace.Workspace{Name: "gone", State: workspace.Missing, Context: "work", Provider: "aws"})
	c.Add(workspace.Workspace{Name: "far", State: workspace.Unknown, Details: workspace.Details{Unreachable: errors.New("no route")}})
	c.expect("devpod_status", `{"name": "gone"}`, `"context":"work","provider":"aws","state":"NotFound"`)
	c.expect("devpod_status", `{"name": "far"}`, "no route")
}

func TestAClientGetsOnlyAllowedFoldersAndDevPodsOwnProviders(t *testing.T) {
	c := connect(t)
	c.expect("devpod_createWorkspace", `{"name": "app", "source": `+strconv.Quote(t.TempDir())+`}`, "PERMISSION_DENIED", "--allow-source")
	c.expect("devpod_createWorkspace", `{"name": "", "source": `+c.source+`}`, "INVALID_ARGUMENT")
	c.expect("devpod_deleteWorkspace", `{"name": ""}`, "INVALID_ARGUMENT")
	c.expect("devpod_addProvider", `{"name": "./provider.yaml"}`, "PERMISSION_DENIED")
	c.expect("devpod_addProvider", `{"name": "docker", "options": {"DOCKER_PATH": "/bin/false"}}`, "PERMISSION_DENIED")
	c.expect("devpod_addProvider", `{"name": "ssh"}`, "was added")
	c.expect("devpod_listProviders", `{}`, `{"providers":[{"name":"ssh"`)
}

func TestACreationIsBusyAndGoesOnAfterItsClientGivesUp(t *testing.T) {
	c := connect(t)
	call, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	finish := make(chan struct{})
	c.OnCreate = func(ctx context.Context) error {
		giveUp()
		<-finish
		return ctx.Err()
	}
	_, err := c.session.CallTool(call, &mcp.CallToolParams{Name: "devpod_createWorkspace", Arguments: json.RawMessage(`{"name": "app", "source": ` + c.source + `}`)})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	c.expect("devpod_status", app, "Busy")
	close(finish)
	c.service.Wait()
	c.expect("devpod_status", app, "Running")
}

func TestACommandsResultHasItsCodeAndTheEndOfItsOutput(t *testing.T) {
	c := connect(t)
	c.Add(workspace.Workspace{Name: "app"}).OnRun = workspacetest.Prints(strings.Repeat("x", 8<<10)+"the end", 42)
	c.expect("devpod_ssh", `{"name": "app", "command": "make"}`, `"exitCode":42`, "[7 earlier bytes are left out", "the end")

	c.Add(workspace.Workspace{Name: "slow"}).OnRun = func(ctx context.Context, command guest.Command) (int, error) {
		if slices.Contains(command.Argv, "wait") {
			<-ctx.Done()
		}
		return 0, context.Cause(ctx)
	}
	c.expect("devpod_ssh", `{"name": "slow", "command": "wait", "timeout": 1}`, "TIMED_OUT", "larger timeout")
}

func TestAToolsNameWorksAsAMethod(t *testing.T) {
	const standard = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"devpod_status","arguments":{"name":"app"}}}`
	for _, request := range []string{`{"jsonrpc":"2.0","id":1,"method":"devpod_status","params":{"name":"app"}}`, standard} {
		if got := string(MethodAsTool([]byte(request))); got != standard {
			t.Errorf("%s became %s", request, got)
		}
	}
}
