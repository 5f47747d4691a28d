package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"bulkhead/agent/fault"
)

// maxBatch bounds a batch, all of whose replies are held until the last is ready.
const maxBatch = 64

// errWithdrawn is the cause of a call that its client cancelled. Such a call
// gets no reply.
var errWithdrawn = errors.New("the client cancelled the call")

// session is one client of a stream, or one batch over HTTP. It stands in for
// mcp-go's stdio server, which allows one client a process, queues calls behind
// five workers, answers cancelled ones and refuses batches.
type session struct {
	server *Server
	id     string
	notes  chan mcp.JSONRPCNotification
	notify func(mcp.JSONRPCNotification)
	caller Caller // only accept touches it

	mu    sync.Mutex
	calls map[string]context.CancelCauseFunc
}

func (s *Server) newSession(caller Caller, notify func(mcp.JSONRPCNotification)) *session {
	return &session{
		server: s,
		id:     rand.Text(),
		notes:  make(chan mcp.JSONRPCNotification, 1),
		notify: notify,
		caller: caller,
		calls:  map[string]context.CancelCauseFunc{},
	}
}

func (s *session) SessionID() string                                   { return s.id }
func (s *session) Initialize()                                         {}
func (s *session) Initialized() bool                                   { return true }
func (s *session) NotificationChannel() chan<- mcp.JSONRPCNotification { return s.notes }

// envelope is as much of a message as it takes to route it, or to run it if
// it is a plain tool call.
type envelope struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  mcp.MCPMethod   `json:"method"`
	Params  struct {
		Name       string          `json:"name"`
		Arguments  json.RawMessage `json:"arguments"`
		RequestID  json.RawMessage `json:"requestId"`
		ClientInfo struct {
			Name string `json:"name"`
		} `json:"clientInfo"`
		Meta struct {
			ProgressToken json.RawMessage `json:"progressToken"`
			Revision      string          `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	} `json:"params"`
}

// accept takes the next message or batch from the client, and returns the work
// that answers it: nil where no answer is due. The work may run beside other
// work. A call is on record before accept returns, so that a cancellation that
// follows at once finds it.
func (s *session) accept(ctx context.Context, message []byte) func() mcp.JSONRPCMessage {
	var batch []json.RawMessage
	if !isBatch(message) || json.Unmarshal(message, &batch) != nil {
		return s.acceptOne(ctx, message)
	}
	if len(batch) == 0 || len(batch) > maxBatch {
		return func() mcp.JSONRPCMessage {
			return refusal(nil, fault.New(fault.InvalidArgument, "the batch has %d messages", len(batch)).Next("Send from 1 to %d at a time.", maxBatch))
		}
	}
	work := make([]func() mcp.JSONRPCMessage, len(batch))
	for i, item := range batch {
		work[i] = s.acceptOne(ctx, item)
	}
	return func() mcp.JSONRPCMessage {
		var responses []mcp.JSONRPCMessage
		for _, answer := range work {
			if response := answer(); response != nil {
				responses = append(responses, response)
			}
		}
		if responses == nil {
			return nil
		}
		return responses
	}
}

func (s *session) acceptOne(ctx context.Context, message []byte) func() mcp.JSONRPCMessage {
	var e envelope
	plain := json.Unmarshal(message, &e) == nil && e.JSONRPC == mcp.JSONRPC_VERSION
	switch e.Method {
	case mcp.MethodInitialize:
		s.caller.Client = e.Params.ClientInfo.Name
	case mcp.MethodNotificationCancelled:
		s.withdraw(e.Params.RequestID)
	default:
	}
	if isAbsent(e.ID) || e.Method != mcp.MethodToolsCall {
		// These are quick, and a handshake must be over before what follows it.
		response := s.delegate(ctx, message)
		// No list ever changes, so a subscription ends at once. Its
		// acknowledgement, which mcp-go has queued, must come first.
		for len(s.notes) > 0 {
			s.notify(<-s.notes)
		}
		return func() mcp.JSONRPCMessage { return response }
	}

	ctx, finish := s.begin(context.WithValue(ctx, callerKey{}, s.caller), e.ID)
	if finish == nil {
		return func() mcp.JSONRPCMessage {
			return refusal(nil, fault.New(fault.InvalidArgument, "a call with this request id is still running").Next("Give each request its own id."))
		}
	}
	_, known := s.server.byName[e.Params.Name]
	direct := plain && known && e.Params.Meta.Revision == ""
	return func() (response mcp.JSONRPCMessage) {
		defer finish()
		if direct {
			response = s.call(ctx, &e)
		} else {
			response = s.delegate(ctx, message)
		}
		if errors.Is(context.Cause(ctx), errWithdrawn) {
			return nil
		}
		return response
	}
}

type callResponse struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  struct {
		Content []block `json:"content"`
		IsError bool    `json:"isError,omitempty"`
	} `json:"result"`
}

// call runs a tool call that needs nothing from mcp-go, which would parse it
// five more times: that is most of the cost of a small call, and several
// copies of a large one.
func (s *session) call(ctx context.Context, e *envelope) mcp.JSONRPCMessage {
	reply, _ := s.server.Call(ctx, Request{
		Tool:     e.Params.Name,
		Args:     e.Params.Arguments,
		Caller:   callerOf(ctx),
		Progress: progressTo(e.Params.Meta.ProgressToken, s.notify),
	})
	response := callResponse{JSONRPC: mcp.JSONRPC_VERSION, ID: e.ID}
	response.Result.Content, response.Result.IsError = reply.blocks(), reply.Failed
	return response
}

func (s *session) delegate(ctx context.Context, message []byte) mcp.JSONRPCMessage {
	ctx = context.WithValue(ctx, notifierKey{}, s.notify)
	return s.server.mcp.HandleMessage(s.server.mcp.WithContext(ctx, s), message)
}

// begin records a call. finish is nil if its id is already in use.
func (s *session) begin(ctx context.Context, id json.RawMessage) (_ context.Context, finish func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls[string(id)] != nil {
		return ctx, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s.calls[string(id)] = cancel
	return ctx, func() {
		cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, string(id))
	}
}

func (s *session) withdraw(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.calls[string(id)]; cancel != nil {
		cancel(errWithdrawn)
	}
}
