package cover

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/secrets"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// Service answers each Client, inside the daemon.
type Service struct {
	Server *mcpserver.Server
	Mode   *mcpserver.Switch
	// Roots is a view that also reads outside the roots, and writes to the temporary directories.
	Roots   *roots.Set
	Runner  *jobs.Runner
	Sandbox *sandbox.Sandbox
	History *checkpoint.History // nil if checkpoints are off
	// These are nil unless the agent is strict.
	Secrets mcpserver.Secrets
	Stores  *secrets.Stores
	// Hide and StateDir are the agent's settings.
	Hide     []string
	StateDir string

	commands announced[request]
	edits    announced[edit]
}

// Serve answers one request. If the client goes away first, its command is ended.
func (s *Service) Serve(ctx context.Context, conn *net.UnixConn) {
	r, streams, err := receive(conn)
	for _, stream := range streams {
		defer stream.Close()
	}
	if err != nil {
		return // The client reports that the connection closed.
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, conn) // It returns when either side closes.
		cancel()
	}()

	var answer reply
	switch {
	case r.Phase == prompted:
		answer = s.beginTurn(ctx, r)
	case r.Phase == run:
		answer, err = s.runCommand(ctx, r, streams)
	case r.Phase == before && r.Command != "":
		err = s.announceCommand(ctx, r)
	case r.Phase == before && len(r.Writes) > 0:
		err = s.beforeEdit(ctx, r)
	case r.Phase == before:
		answer, err = s.beforeRead(ctx, r)
	case len(r.Writes) > 0:
		answer = s.afterEdit(ctx, r)
	default:
		answer = s.afterRead(r)
	}
	if err != nil {
		answer.Refusal = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(answer) // This fails only if the client has gone.
}

// loggedArguments are what the audit log has of a covered call.
type loggedArguments struct {
	Command string   `json:"command,omitempty"`
	Paths   []string `json:"paths,omitempty"`
	Prompt  string   `json:"prompt,omitempty"`
	Mark    string   `json:"mark,omitempty"`
}

// call does some work as a tool call, so that the mode, undo and the audit log apply to it.
func (s *Service) call(ctx context.Context, r request, effect mcpserver.Effect, logged loggedArguments, work func(context.Context) (mcpserver.Reply, error)) (mcpserver.Reply, error) {
	tool := mcpserver.Declare(mcpserver.Spec{Name: r.Tool, Effect: effect}, func(ctx context.Context, _ *mcpserver.Call, _ loggedArguments) (mcpserver.Reply, error) {
		return work(ctx)
	})
	args, _ := json.Marshal(logged) // Strings always encode.
	caller := mcpserver.Caller{Transport: audit.HookTransport, Client: r.CLI, Connection: r.Session}
	return s.Server.CallTool(ctx, tool, mcpserver.Request{Tool: r.Tool, Args: args, Caller: caller})
}

// refuse records a call that must not run, and returns the reason as the model should read it.
func (s *Service) refuse(ctx context.Context, r request, logged loggedArguments, reason error) error {
	_, err := s.call(ctx, r, mcpserver.Reads, logged, func(context.Context) (mcpserver.Reply, error) { return mcpserver.Reply{}, reason })
	return err
}

// checkChange refuses a change in plan mode, and one that would write a mask in place of its secret.
func (s *Service) checkChange(ctx context.Context, r request) error {
	if s.Mode.Mode() == mcpserver.Plan {
		return fault.New(mcpserver.PlanMode, "%s is refused, because Bulkhead is in plan mode and only reads", r.Tool).Next("Ask the user to switch it to Act.")
	}
	if s.Secrets == nil {
		return nil
	}
	s.Secrets.Refresh(ctx)
	return s.Secrets.CheckUnmasked(r.Input)
}

// beginTurn marks the point before all that a prompt causes.
func (s *Service) beginTurn(ctx context.Context, r request) (answer reply) {
	r.Tool = "prompt"
	logged := loggedArguments{Prompt: fmt.Sprintf("%.200s", s.mask(r.Prompt))}
	var err error
	if s.History != nil {
		var mark checkpoint.Mark
		mark, err = s.History.MarkTurn(ctx, logged.Prompt)
		logged.Mark = mark.Name
	}
	if _, err = s.call(ctx, r, mcpserver.Reads, logged, func(context.Context) (mcpserver.Reply, error) { return mcpserver.Reply{}, err }); err != nil {
		answer.Notices = []string{"The start of this turn was not marked for undo: " + err.Error()}
	}
	return answer
}

func (s *Service) mask(text string) string {
	if s.Secrets == nil {
		return text
	}
	return s.Secrets.Mask(text)
}

// maxAnnounced bounds the calls that are remembered. One that the person declines never arrives.
const maxAnnounced = 64

// announced holds the calls that a hook has reported and the CLI has not yet made.
type announced[T any] struct {
	mu    sync.Mutex
	calls []T
}

func (a *announced[T]) add(call T) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.calls = append(a.calls, call); len(a.calls) > maxAnnounced {
		a.calls = slices.Delete(a.calls, 0, 1)
	}
}

// take removes and returns the newest call that matches.
func (a *announced[T]) take(matches func(T) bool) (call T, found bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, candidate := range slices.Backward(a.calls) {
		if matches(candidate) {
			a.calls = slices.Delete(a.calls, i, i+1)
			return candidate, true
		}
	}
	return call, false
}
