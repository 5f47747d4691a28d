package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"bulkhead/internal/fault"
)

// All the replies of a batch are held until the last is ready, so their number
// and their size are bounded.
const (
	maxBatch      = 64
	maxBatchReply = 8 << 20
)

// errClientCancelled is the cause of a call that its client cancelled. Such a
// call gets no reply.
var errClientCancelled = errors.New("the client cancelled the call")

// session is one client of a stream, or one batch over HTTP. It stands in for
// mcp-go's stdio server, which allows one client a process, queues calls behind
// five workers, answers cancelled ones and refuses batches.
type session struct {
	server *Server
	id     string
	notes  chan mcp.JSONRPCNotification
	notify func(mcp.JSONRPCNotification)
	caller Caller // Only accept reads and writes it.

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

func answered(response mcp.JSONRPCMessage) func() mcp.JSONRPCMessage {
	return func() mcp.JSONRPCMessage { return response }
}

// accept takes the next message or batch from the client, and returns a function
// that gives the answer, or nil where none is due. Such functions may run
// concurrently. A call is registered before accept returns, so that a
// cancellation that follows at once finds it.
func (s *session) accept(ctx context.Context, request []byte) func() mcp.JSONRPCMessage {
	if !isArray(request) || !json.Valid(request) {
		return s.acceptOne(ctx, request)
	}
	if n := count(request); n == 0 || n > maxBatch {
		return answered(refusal(nil, fault.New(fault.InvalidArgument, "the batch has %d messages", n).Next("Send from 1 to %d at a time.", maxBatch)))
	}
	ctx, cancelRest := context.WithCancel(ctx)
	var answers []func() mcp.JSONRPCMessage
	for _, item := range elements(request) {
		answers = append(answers, s.acceptOne(ctx, item))
	}
	return func() mcp.JSONRPCMessage {
		defer cancelRest()
		var responses []json.RawMessage
		size := 0
		for _, answer := range answers {
			if response := answer(); response != nil {
				encoded, _ := json.Marshal(response) // Replies hold only what JSON can encode.
				responses, size = append(responses, encoded), size+len(encoded)
			}
			if size > maxBatchReply {
				cancelRest()
			}
		}
		if responses == nil {
			return nil
		}
		return responses
	}
}

func (s *session) acceptOne(ctx context.Context, raw []byte) func() mcp.JSONRPCMessage {
	m, err := parseMessage(raw)
	if err != nil {
		return answered(refusal(findID(raw), err))
	}
	ctx = withDelivery(ctx, &delivery{caller: s.caller, arguments: m.arguments, notify: s.notify})
	if m.method == mcp.MethodToolsCall && !isAbsent(m.id) {
		return s.acceptCall(ctx, m)
	}
	switch params, _ := m.params(); m.method {
	case mcp.MethodInitialize:
		s.caller.Client = params.ClientInfo.Name
	case mcp.MethodNotificationCancelled:
		s.cancel(params.RequestID)
	default:
	}
	// Other messages are quick, and a handshake must be over before what follows it.
	response := s.handle(ctx, m)
	// No list ever changes, so a subscription ends at once. Its acknowledgement,
	// which mcp-go has queued, must come first.
	for len(s.notes) > 0 {
		s.notify(<-s.notes)
	}
	return answered(response)
}

func (s *session) acceptCall(ctx context.Context, m message) func() mcp.JSONRPCMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := string(m.id)
	if s.calls[id] != nil {
		return answered(refusal(nil, fault.New(fault.InvalidArgument, "a call with this request id is still running").Next("Give each request its own id.")))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s.calls[id] = cancel
	return func() mcp.JSONRPCMessage {
		response := s.handle(ctx, m)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, id)
		if cancel(nil); errors.Is(context.Cause(ctx), errClientCancelled) {
			return nil
		}
		return response
	}
}

func (s *session) handle(ctx context.Context, m message) mcp.JSONRPCMessage {
	return s.server.mcp.HandleMessage(s.server.mcp.WithContext(ctx, s), m.envelope)
}

func (s *session) cancel(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.calls[string(id)]; cancel != nil {
		cancel(errClientCancelled)
	}
}
