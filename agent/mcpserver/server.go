package mcpserver

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"bulkhead/agent/contract"
)

// The limits that hold when Options leaves them at zero.
const (
	DefaultMaxReply   = 32 << 10
	DefaultMaxMessage = 32 << 20
)

// Options describe a server. Only Name and Tools are needed.
type Options struct {
	Name         string
	Instructions string
	Tools        []Tool
	Resources    []Resource
	Prompts      []Prompt

	Mode       *Switch
	MaxReply   int // bytes of text in one reply
	MaxMessage int // bytes in one request
	Log        *slog.Logger

	// Rewrite, if not nil, may replace each JSON-RPC message before it is read.
	Rewrite func(message []byte) []byte
	// Notices is asked after every call for warnings to add to its reply.
	Notices func() []string
	// Observe is told of every call before its reply is sent, so it must be quick.
	Observe func(Record)
	// Step wraps the handler of every call that mutates.
	Step func(ctx context.Context, call *Call, run func(context.Context) (Reply, error)) (Reply, error)
}

// Server serves one set of tools over any number of transports at once.
type Server struct {
	options Options
	log     *slog.Logger
	byName  map[string]Tool
	mcp     *server.MCPServer

	running chan struct{}
	waiting atomic.Int64
}

// New makes a server. It panics if two tools share a name.
func New(options Options) *Server {
	options.MaxReply = cmp.Or(options.MaxReply, DefaultMaxReply)
	options.MaxMessage = cmp.Or(options.MaxMessage, DefaultMaxMessage)
	options.Mode = cmp.Or(options.Mode, NewSwitch(Act, false, nil))
	if options.Rewrite == nil {
		options.Rewrite = func(message []byte) []byte { return message }
	}
	s := &Server{
		options: options,
		log:     cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		byName:  make(map[string]Tool, len(options.Tools)),
		running: make(chan struct{}, maxRunning),
	}

	// mcp-go's tool filter would block calls too, so unlisted tools are
	// registered and then dropped from the list.
	var hooks server.Hooks
	hooks.AddAfterListTools(func(_ context.Context, _ any, _ *mcp.ListToolsRequest, list *mcp.ListToolsResult) {
		list.Tools = slices.DeleteFunc(list.Tools, func(t mcp.Tool) bool { return !s.byName[t.Name].Listed() })
	})
	// MCP makes an unknown name a protocol error, which mcp-go sends. The call is still recorded.
	hooks.AddBeforeCallTool(func(ctx context.Context, _ any, req *mcp.CallToolRequest) {
		if _, known := s.byName[req.Params.Name]; !known {
			_, _ = s.Call(ctx, Request{Tool: req.Params.Name, Args: req.Params.RawArguments, Caller: callerOf(ctx)})
		}
	})
	s.mcp = server.NewMCPServer(options.Name, contract.Version,
		server.WithInstructions(options.Instructions),
		server.WithToolCapabilities(false),
		// Some clients ask for these lists whatever is advertised, so they exist even when empty.
		server.WithResourceCapabilities(false, false),
		server.WithPromptCapabilities(false),
		server.WithHooks(&hooks),
	)

	entries := make([]server.ServerTool, len(options.Tools))
	for i, tool := range options.Tools {
		if _, taken := s.byName[tool.Name]; taken {
			panic("mcpserver: two tools are named " + tool.Name)
		}
		s.byName[tool.Name] = tool
		entries[i] = server.ServerTool{Tool: tool.listing(), Handler: s.callFromMCP}
	}
	s.mcp.AddTools(entries...)
	s.addResources()
	s.addPrompts()
	return s
}

func (t Tool) listing() mcp.Tool {
	if !t.Listed() {
		return mcp.Tool{Name: t.Name}
	}
	schema, err := json.Marshal(t.Schema())
	if err != nil {
		panic("mcpserver: " + t.Name + " has a default that is not JSON: " + err.Error())
	}
	return mcp.Tool{
		Name:           t.Name,
		Title:          t.Title,
		Description:    t.Description,
		RawInputSchema: schema,
		Annotations: mcp.ToolAnnotation{
			ReadOnlyHint:    new(t.Effect == Reads),
			DestructiveHint: new(t.Effect == Changes),
			IdempotentHint:  new(t.Idempotent || t.Effect == Reads),
			OpenWorldHint:   new(t.OpenWorld),
		},
	}
}

// connectionKey holds a context that ends when the caller hangs up.
type connectionKey struct{}

// notifierKey holds a transport's own way to send a notification in order with
// its replies. Without it, mcp-go's queue is used.
type notifierKey struct{}

// callerKey holds the Caller as its transport knows it.
type callerKey struct{}

// callerOf prefers the name that the client gave over MCP to its User-Agent.
func callerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	if info := server.RequestProtocolInfoFromContext(ctx); info != nil && info.ClientInfo != nil {
		caller.Client = info.ClientInfo.Name
	} else if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		caller.Client = cmp.Or(session.GetClientInfo().Name, caller.Client)
	}
	return caller
}

func (s *Server) callFromMCP(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	// mcp-go files all calls that have no session under one key, so a
	// cancellation could hit another client's call with the same request id.
	// Such a call ends only with its own HTTP request.
	if session := server.ClientSessionFromContext(ctx); session != nil && session.SessionID() == "" {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if connection, ok := ctx.Value(connectionKey{}).(context.Context); ok {
		defer context.AfterFunc(connection, cancel)()
	}

	notify, ok := ctx.Value(notifierKey{}).(func(mcp.JSONRPCNotification))
	if !ok {
		notify = func(note mcp.JSONRPCNotification) {
			// Progress is advisory: a client that is behind may miss some.
			_ = s.mcp.SendNotificationToClient(ctx, note.Method, note.Params.AdditionalFields)
		}
	}
	var token json.RawMessage
	if meta := req.Params.Meta; meta != nil {
		token, _ = json.Marshal(meta.ProgressToken) // it came from JSON
	}

	reply, _ := s.Call(ctx, Request{Tool: req.Params.Name, Args: req.Params.RawArguments, Caller: callerOf(ctx), Progress: progressTo(token, notify)})
	result := &mcp.CallToolResult{IsError: reply.Failed}
	for _, b := range reply.blocks() {
		if b.Text != nil {
			result.Content = append(result.Content, mcp.NewTextContent(*b.Text))
		} else {
			result.Content = append(result.Content, mcp.NewImageContent(b.Data, b.MIME))
		}
	}
	return result, nil
}

// block is one item of a result's content, in MCP's form.
type block struct {
	Type string  `json:"type"`
	Text *string `json:"text,omitempty"`
	Data string  `json:"data,omitempty"`
	MIME string  `json:"mimeType,omitempty"`
}

func (r Reply) blocks() []block {
	blocks := []block{{Type: "text", Text: &r.Text}}
	for _, image := range r.Images {
		blocks = append(blocks, block{Type: "image", Data: base64.StdEncoding.EncodeToString(image.Data), MIME: image.MIME})
	}
	for _, notice := range r.Notices {
		blocks = append(blocks, block{Type: "text", Text: &notice})
	}
	return blocks
}
