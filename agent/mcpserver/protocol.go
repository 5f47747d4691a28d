package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"bulkhead/agent/contract"
)

// catchAll is the tool to which a call of an unknown name is turned, with that
// name as its arguments. mcp-go's own refusal would have no next step.
const catchAll = "(unknown)"

// newProtocol declares the tools, resources and prompts to mcp-go, which speaks MCP.
func (s *Server) newProtocol() *server.MCPServer {
	// mcp-go is told only the tools' names, and the list is filled in when it is
	// asked for. It would parse each schema twice at every start, and its filter
	// for unlisted tools would block their calls too.
	var hooks server.Hooks
	hooks.AddAfterListTools(func(_ context.Context, _ any, _ *mcp.ListToolsRequest, list *mcp.ListToolsResult) {
		list.Tools = list.Tools[:0]
		for _, tool := range s.listed() {
			list.Tools = append(list.Tools, tool.listing())
		}
		slices.SortFunc(list.Tools, func(a, b mcp.Tool) int { return cmp.Compare(a.Name, b.Name) })
	})
	hooks.AddBeforeCallTool(func(_ context.Context, _ any, req *mcp.CallToolRequest) {
		if _, known := s.byName[req.Params.Name]; !known {
			req.Params.Name, req.Params.Arguments = catchAll, req.Params.Name
		}
	})
	protocol := server.NewMCPServer(s.options.Name, contract.Version,
		server.WithInstructions(s.options.Instructions),
		server.WithToolCapabilities(false),
		// Some clients ask for these lists whatever is advertised, so they exist even when empty.
		server.WithResourceCapabilities(false, false),
		server.WithPromptCapabilities(false),
		server.WithHooks(&hooks),
	)

	named := func(name string) mcp.Tool { return mcp.Tool{Name: name, RawInputSchema: json.RawMessage("{}")} }
	tools := []server.ServerTool{{Tool: named(catchAll), Handler: s.callUnknown}}
	for _, tool := range s.options.Tools {
		tools = append(tools, server.ServerTool{Tool: named(tool.Name), Handler: s.callFromMCP})
	}
	protocol.AddTools(tools...)
	for _, resource := range s.options.Resources {
		protocol.AddResource(resource.listing(), resource.serve)
	}
	for _, prompt := range s.options.Prompts {
		protocol.AddPrompt(prompt.listing(), prompt.serve)
	}
	return protocol
}

func (t Tool) listing() mcp.Tool {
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
	if endTurn, ok := ctx.Value(endTurnKey{}).(func()); ok {
		defer endTurn()
	}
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

// callUnknown records the call and refuses it. MCP makes an unknown name a
// protocol error, and not a result that is flagged.
func (s *Server) callUnknown(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	name, _ := req.Params.Arguments.(string)
	reply, _ := s.Call(ctx, Request{Tool: name, Args: req.Params.RawArguments, Caller: callerOf(ctx)})
	return nil, server.NewHandlerError(invalidParams(reply.Text))
}

// invalidParams is a message with JSON-RPC's code of that name. mcp-go reports
// a handler's other errors as internal.
type invalidParams string

func (e invalidParams) Error() string { return string(e) }

func (e invalidParams) JSONRPCError() mcp.JSONRPCError {
	return mcp.NewJSONRPCError(mcp.RequestId{}, mcp.INVALID_PARAMS, string(e), nil)
}
