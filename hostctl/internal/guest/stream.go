package guest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Stream is the standard input and output of a command that runs in a workspace.
type Stream struct {
	*bufio.Reader
	input *io.PipeWriter
	stop  func()
}

func (s *Stream) Write(p []byte) (int, error) { return s.input.Write(p) }

// CloseWrite ends the command's input and leaves its output to be read.
func (s *Stream) CloseWrite() error { return s.input.Close() }

// Close disconnects from the command, and waits until the route's Run has returned.
func (s *Stream) Close() error {
	s.stop()
	return nil
}

// open starts one of the agent's subcommands. If it fails, Read returns the error.
func (g Guest) open(ctx context.Context, args ...string) *Stream {
	ctx, cancel := context.WithCancel(ctx)
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		var stderr program.Tail
		command := g.agentCommand(args...)
		command.Stdin, command.Stdout, command.Stderr = stdin, stdout, &stderr
		code, err := g.Route.Run(ctx, command)
		result, err := missingAsExitCode(program.Result{Code: code, ErrorSummary: stderr.Summary()}, err)
		if err == nil && result.Code != 0 {
			err = agentFailed(args[0], result)
		}
		stdout.CloseWithError(err)
		stdin.CloseWithError(io.ErrClosedPipe)
	}()
	return &Stream{Reader: bufio.NewReaderSize(output, 64<<10), input: input, stop: func() {
		cancel()
		output.CloseWithError(io.ErrClosedPipe)
		<-done
	}}
}

// Relay returns a connection to a port on the workspace's loopback.
func (g Guest) Relay(ctx context.Context, port int) *Stream {
	return g.open(ctx, "relay", strconv.Itoa(port))
}

// Uplink returns the link over which the agent passes on the connections to its proxy.
func (g Guest) Uplink(ctx context.Context) *Stream { return g.open(ctx, "uplink") }

const probe = `{"jsonrpc":"2.0","id":"hostctl-probe","method":"ping"}` + "\n"

// Connect returns an MCP connection on which the agent has just answered. The
// daemon is started if it is down.
func (g Guest) Connect(ctx context.Context, toolSet string) (*Stream, error) {
	stream, err := g.connect(ctx, contract.Connection{Command: []string{"connect"}}.WithTools(toolSet).Command)
	if toolSet == contract.DefaultTools || fault.CodeOf(err) != AgentFailed || errors.Is(err, ErrNoAgent) {
		return stream, err
	}
	// An older agent takes the set's name for that of a tool, and its error would mislead.
	if status, statusErr := g.startIfDown(ctx); statusErr == nil && !slices.Contains(status.ToolSets, toolSet) {
		return nil, fault.New(AgentFailed, "the workspace's agent is version %s, which has no %s set of tools", program.Printable(status.Version), toolSet).
			Next("Rebuild the workspace with the agent that belongs to this hostctl, or connect with --tools %s.", contract.DefaultTools)
	}
	return nil, err
}

func (g Guest) connect(ctx context.Context, args []string) (*Stream, error) {
	stream := g.open(ctx, args...)
	waiting, cancel := program.WithTimeout(ctx, g.Limits.Query, "the agent's handshake")
	defer cancel()
	keep := context.AfterFunc(waiting, stream.stop)

	// If the write fails, the read below returns the reason.
	go func() { _, _ = io.WriteString(stream, probe) }()
	// A login shell may print a greeting first.
	answer, err := stream.ReadSlice('\n')
	for err == nil && answer[0] != '{' {
		answer, err = stream.ReadSlice('\n')
	}
	switch {
	case !keep():
		return nil, context.Cause(waiting)
	case err == nil:
		return stream, nil
	}
	stream.stop()
	if fault.CodeOf(err) != fault.Internal {
		return nil, err
	}
	return nil, fault.New(AgentFailed, "%s did not answer in the workspace", contract.Binary).
		Next("Run `hostctl start` on the workspace.")
}
