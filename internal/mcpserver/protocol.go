package mcpserver

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"bulkhead/internal/contract"
)

// catchAll is the tool that receives every call of an unknown name, with that
// name as its arguments. mcp-go's own refusal would have no next step.
const catchAll = "(unknown)"

// newProtocol declares the tools, resources and prompts to mcp-go, which speaks MCP.
func (s *Server) newProtocol() *server.MCPServer {
	// mcp-go is told only the tools' names, and this hook fills in the list when a client asks
	// for it. Otherwise mcp-go would parse each schema twice at every start, and its filter
	// for unlisted tools would also block calls to them.
	var hooks server.Hooks
	hooks.AddAfterListTools(func(_ context.Context, _ any, _ *mcp.ListToolsRequest, list *mcp.ListToolsResult) {
		listed := s.listed()
		list.Tools = make([]mcp.Tool, len(listed))
		var encoders sync.WaitGroup // Encoding the schemas is a tenth of the time to start.
		for i, tool := range listed {
			encoders.Go(func() { list.Tools[i] = tool.listing(s.set.ShortList) })
		}
		encoders.Wait()
		slices.SortFunc(list.Tools, func(a, b mcp.Tool) int { return cmp.Compare(a.Name, b.Name) })
	})
	hooks.AddBeforeCallTool(func(_ context.Context, _ any, req *mcp.CallToolRequest) {
		if _, known := s.byName[req.Params.Name]; !known {
			req.Params.Name, req.Params.Arguments = catchAll, req.Params.Name
		}
	})
	protocol := server.NewMCPServer(s.options.Name, contract.Version,
		server.WithInstructions(s.set.Instructions),
		server.WithToolCapabilities(false),
		// Some clients ask for these lists whatever is advertised, so they exist even when empty.
		server.WithResourceCapabilities(false, false),
		server.WithPromptCapabilities(false),
		server.WithHooks(&hooks),
	)

	named := func(name string) mcp.Tool { return mcp.Tool{Name: name, RawInputSchema: json.RawMessage("{}")} }
	tools := []server.ServerTool{{Tool: named(catchAll), Handler: s.callTool}}
	for _, tool := range s.set.Tools {
		tools = append(tools, server.ServerTool{Tool: named(tool.Name), Handler: s.callTool})
	}
	protocol.AddTools(tools...)
	for _, resource := range s.set.Resources {
		protocol.AddResource(resource.listing(), resource.serve)
	}
	for _, prompt := range s.set.Prompts {
		protocol.AddPrompt(prompt.listing(), prompt.serve)
	}
	return protocol
}

func (t Tool) listing(short bool) mcp.Tool {
	arguments := t.Schema()
	if short {
		arguments = arguments.CloneSchemas()
		for _, argument := range arguments.Properties {
			argument.Minimum, argument.Maximum, argument.MinItems, argument.MaxItems = nil, nil, nil, nil
		}
	}
	schema, err := json.Marshal(arguments)
	if err != nil {
		panic("mcpserver: " + t.Name + " has a default that is not JSON: " + err.Error())
	}
	return mcp.Tool{Name: t.Name, Title: t.Title, Description: t.Description, RawInputSchema: schema, Annotations: t.annotations(short)}
}

// annotations gives the tool's hints. If short is set, it leaves out those that have MCP's
// default value, and those that mean nothing for a tool that only reads.
func (t Tool) annotations(short bool) mcp.ToolAnnotation {
	hint := func(value, implied bool) *bool {
		if short && implied {
			return nil
		}
		return &value
	}
	reads := t.Effect == Reads
	return mcp.ToolAnnotation{
		ReadOnlyHint:    hint(reads, !reads),
		DestructiveHint: hint(t.Effect == Changes, t.Effect == Changes || reads),
		IdempotentHint:  hint(t.Idempotent || reads, !t.Idempotent || reads),
		OpenWorldHint:   hint(t.OpenWorld, t.OpenWorld),
	}
}

// delivery is what a transport knows about a tool call. It travels through
// mcp-go in the context.
type delivery struct {
	caller    Caller
	arguments json.RawMessage
	// connection, if not nil, ends when the caller hangs up, and cancels the call.
	connection context.Context
	// notify, if not nil, sends a notification in order with the transport's
	// replies. Otherwise mcp-go's queue is used.
	notify func(mcp.JSONRPCNotification)
	// release, if not nil, frees the largeRequestLimiter.
	release func()
}

type deliveryKey struct{}

func withDelivery(ctx context.Context, d *delivery) context.Context {
	return context.WithValue(ctx, deliveryKey{}, d)
}

// callTool is where mcp-go hands over every tool call, from every transport.
func (s *Server) callTool(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	d := ctx.Value(deliveryKey{}).(*delivery)
	if d.release != nil {
		defer d.release()
	}
	// mcp-go files all calls that have no session under one key, so a
	// cancellation could hit another client's call with the same request id.
	// Such a call ends only with its own HTTP request.
	if session := server.ClientSessionFromContext(ctx); session != nil && session.SessionID() == "" {
		ctx = context.WithoutCancel(ctx)
	}
	if d.connection != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(d.connection, cancel)()
	}

	request := Request{Tool: req.Params.Name, Args: d.arguments, Caller: d.caller}
	request.Client = clientName(ctx, d.caller.Client)
	if req.Params.Name == catchAll {
		request.Tool, _ = req.Params.Arguments.(string)
	}
	if meta := req.Params.Meta; meta != nil && meta.ProgressToken != nil {
		request.Progress = s.progressSender(ctx, meta.ProgressToken, d.notify)
	}

	reply, _ := s.Call(ctx, request)
	if req.Params.Name == catchAll {
		// MCP makes an unknown name a protocol error, and not a failed result.
		return nil, server.NewHandlerError(invalidParams(reply.Text))
	}
	return &mcp.CallToolResult{IsError: reply.Failed, Content: reply.content()}, nil
}

// clientName prefers the name that the client gave over MCP to the one that its transport knows.
func clientName(ctx context.Context, fallback string) string {
	if info := server.RequestProtocolInfoFromContext(ctx); info != nil && info.ClientInfo != nil {
		return info.ClientInfo.Name
	}
	if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		return cmp.Or(session.GetClientInfo().Name, fallback)
	}
	return fallback
}

func (r Reply) content() []mcp.Content {
	content := []mcp.Content{mcp.NewTextContent(r.Text)}
	for _, image := range r.Images {
		content = append(content, mcp.NewImageContent(base64.StdEncoding.EncodeToString(image.Data), image.MIME))
	}
	for _, notice := range r.Notices {
		content = append(content, mcp.NewTextContent(notice))
	}
	return content
}

// invalidParams is an error that clients get with JSON-RPC's "invalid params"
// code. mcp-go reports a handler's other errors as internal.
type invalidParams string

func (e invalidParams) Error() string { return string(e) }

func (e invalidParams) JSONRPCError() mcp.JSONRPCError {
	return mcp.NewJSONRPCError(mcp.RequestId{}, mcp.INVALID_PARAMS, string(e), nil)
}
