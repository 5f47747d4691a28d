package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"runtime/debug"
	"time"

	"bulkhead/internal/fault"
)

// Up to maxRunning calls run at once, and up to maxWaiting more wait. Any further call is
// refused.
const (
	maxRunning = 128
	maxWaiting = 1024
)

// Busy is the code of a call that is refused because too many are running and waiting.
const Busy fault.Code = "BUSY"

// Request is a tool call, whichever transport brought it.
type Request struct {
	Tool string
	Args json.RawMessage
	Caller
	// Progress, if not nil, takes the handler's progress reports.
	Progress func(message string)
	// DespitePlan lets the call change files in plan mode, unless the server is read-only. It
	// is for a person's own action, so no transport sets it.
	DespitePlan bool
}

// Caller says where a call came from.
type Caller struct {
	Transport string
	// Client is the name that the client gives itself. It is not verified.
	Client string
	// Connection is the same for all the calls of one stdio stream, SSE stream or
	// Streamable HTTP session. It is empty for REST and for stateless MCP.
	Connection string
}

// Record describes a call that has ended, whether it ran or was refused.
type Record struct {
	Request
	Known      bool // Tool names a declared tool
	Began      time.Time
	Took       time.Duration
	Outcome    string // "ok", a fault's code, or "failed" or "partial" for a reply that is flagged so
	Checkpoint string
	// Message is the text of a reply whose outcome is not "ok".
	Message string
}

// Call runs a tool. Every failure comes back as a reply that has Failed set. The error is that
// same failure, for callers that need its code.
func (s *Server) Call(ctx context.Context, req Request) (Reply, error) {
	return s.CallTool(ctx, s.byName[req.Tool], req)
}

// CallTool is Call for a tool that need not be one of the server's.
func (s *Server) CallTool(ctx context.Context, tool Tool, req Request) (Reply, error) {
	began, ended := time.Now(), func(Record) {}
	if s.options.Observe != nil {
		ctx, ended = s.options.Observe(ctx, req.Caller)
	}
	known := tool.Name != ""

	var reply Reply
	var err error
	if known {
		reply, err = s.run(ctx, tool, req)
	} else {
		err = s.unknown(req.Tool)
	}

	if err != nil {
		err = s.explain(req.Tool, err)
	}
	reply, err = s.mask(ctx, reply, err)

	record := Record{Request: req, Known: known, Began: began, Took: time.Since(began), Outcome: "ok", Checkpoint: reply.Checkpoint}
	switch {
	case err != nil:
		notices := reply.Notices
		reply, record.Outcome = failure(tool.Spec, err), string(fault.CodeOf(err))
		reply.Notices, record.Message = notices, err.Error()
	case reply.Failed:
		record.Outcome, record.Message = "failed", reply.Text
	case reply.Partial:
		record.Outcome, record.Message = "partial", reply.Text
	}
	if s.options.Notices != nil {
		reply.Notices = append(reply.Notices, s.options.Notices(s.set.Names)...)
	}
	s.log.DebugContext(ctx, "call", "tool", clip(req.Tool), "outcome", record.Outcome, "took", record.Took)
	record.Tool, record.Client = clip(record.Tool), clip(record.Client)
	ended(record)
	return reply.fit(s.options.MaxReply), err
}

func (s *Server) run(ctx context.Context, tool Tool, req Request) (reply Reply, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("a tool panicked", "tool", tool.Name, "cause", cause, "stack", string(debug.Stack()))
			reply, err = Reply{}, errors.New("it hit a bug")
		}
	}()
	if tool.Withheld != nil {
		return Reply{}, tool.Withheld
	}
	handle, err := tool.bind(req.Args, s.set.IgnoredArguments)
	if err != nil {
		return Reply{}, err
	}
	// A tool that controls the server, such as job_stop, must work when all others are stuck.
	if tool.Effect != Controls {
		if err := s.admit(ctx); err != nil {
			return Reply{}, err
		}
		defer func() { <-s.running; <-s.admitted }()
	}

	if secrets := s.options.Secrets; secrets != nil && tool.Effect.Mutates() {
		secrets.Refresh(ctx)
		if err := secrets.CheckUnmasked(string(req.Args)); err != nil {
			return Reply{}, err
		}
	}

	call := &Call{
		Tool:     tool.Spec,
		Caller:   req.Caller,
		Budget:   s.options.MaxReply - noticeRoom(s.options.MaxReply),
		Planning: s.options.Mode.Mode() == Plan,
		Names:    s.set.Names,
	}
	if req.Progress != nil {
		progress := &progressReporter{call: ctx, send: req.Progress}
		defer progress.close()
		call.progress = progress.report
	}

	switch {
	case !tool.Effect.Mutates():
		return handle(ctx, call)
	case call.Planning && (!req.DespitePlan || s.options.Mode.readOnly):
		return Reply{}, s.options.Mode.refusal(tool.Name)
	case s.options.Step == nil:
		return handle(ctx, call)
	default:
		return s.options.Step(ctx, call, func(ctx context.Context) (Reply, error) { return handle(ctx, call) })
	}
}

// mask keeps secrets out of a call's result. The call may have made new ones.
func (s *Server) mask(ctx context.Context, reply Reply, err error) (Reply, error) {
	secrets := s.options.Secrets
	if secrets == nil {
		return reply, err
	}
	secrets.Refresh(ctx)
	reply.Text = secrets.Mask(reply.Text)
	for i, notice := range reply.Notices {
		reply.Notices[i] = secrets.Mask(notice)
	}
	if err != nil {
		err = fault.Reword(err, secrets.Mask(err.Error()))
	}
	return reply, err
}

func (s *Server) admit(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.admitted <- struct{}{}:
	default:
		return fault.New(Busy, "%d calls are running and %d more are waiting", maxRunning, maxWaiting).Next("Let some finish, then call again.")
	}
	select {
	case s.running <- struct{}{}:
		return nil
	case <-ctx.Done():
		<-s.admitted
		return ctx.Err()
	}
}

// explain prepares an error for the client. One that is not a fault gets a code and a next
// step.
func (s *Server) explain(tool string, err error) error {
	if _, ok := errors.AsType[*fault.Error](err); ok {
		return s.set.Names.Apply(err)
	}
	if errors.Is(err, context.Canceled) {
		return fault.New(fault.Cancelled, "%s was cancelled", tool).Next("Call it again if you still need it.")
	}
	s.log.Error("a tool failed unexpectedly", "tool", tool, "error", err)
	return fault.New(fault.Internal, "%s failed: %w", tool, err).Next("Try once more; if it fails again, tell the user to check the server's log.")
}
