package mcpserver

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// hangUpGrace is how long calls may run on after the input ends. It lets
// `printf REQUESTS | bulkhead stdio` get its answers, and still ends the
// commands of a client that has gone.
const hangUpGrace = 2 * time.Second

// ServeStream serves one client that sends a JSON-RPC message a line, as on
// stdio. It returns once the input or ctx has ended, or out has failed, and
// every call has finished. If in is still open then, the caller closes it to
// free the goroutine that reads it.
func (s *Server) ServeStream(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	c := &connection{
		lines: bufio.NewReaderSize(in, 32<<10), encoder: json.NewEncoder(out), hangUp: cancel,
		turn: make(chan struct{}), ended: make(chan error, 1),
	}
	c.encoder.SetEscapeHTML(false)
	c.client = s.newSession(Caller{Transport: "stdio"}, func(note mcp.JSONRPCNotification) { c.send(note) })
	go c.serve(ctx)

	for {
		select {
		case note := <-c.client.notes:
			c.send(note)
		case <-ctx.Done():
			c.calls.wait()
			return nil
		case err := <-c.ended:
			defer time.AfterFunc(hangUpGrace, cancel).Stop()
			c.calls.wait()
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
	}
}

// connection is a stream that goroutines take turns to read. The one that has
// read a message passes the turn on and answers it itself, because waking
// another thread to do the work would add a fifth to a small call.
type connection struct {
	client *session
	calls  callGroup
	hangUp context.CancelFunc
	ended  chan error // why there is no more to read

	lines *bufio.Reader
	turn  chan struct{}
	spare atomic.Bool // a goroutine, with its stack grown, waits for the turn

	writing sync.Mutex
	encoder *json.Encoder
}

// serve starts with the turn.
func (c *connection) serve(ctx context.Context) {
	for {
		answer, err := c.next(ctx)
		if !c.calls.enter() {
			return
		}
		if err != nil {
			c.ended <- err
		} else {
			c.passTurn(ctx)
		}
		c.send(answer())
		c.calls.leave()
		if err != nil || !c.awaitTurn(ctx) {
			return
		}
	}
}

// next reads a line, and returns the work that answers it. The input's last
// line may come with an error.
func (c *connection) next(ctx context.Context) (answer func() mcp.JSONRPCMessage, _ error) {
	options := &c.client.server.options
	line, err := readLine(c.lines, options.MaxMessage)
	switch {
	case line.refused != nil:
		c.send(refusal(line.id, line.refused))
	case len(line.message) > 0:
		return c.client.accept(ctx, options.Rewrite(line.message)), err
	}
	return func() mcp.JSONRPCMessage { return nil }, err
}

func (c *connection) passTurn(ctx context.Context) {
	select {
	case c.turn <- struct{}{}:
	default:
		go c.serve(ctx)
	}
}

// awaitTurn reports false if the goroutine is not needed again.
func (c *connection) awaitTurn(ctx context.Context) bool {
	if c.spare.Swap(true) {
		return false
	}
	defer c.spare.Store(false)
	select {
	case <-c.turn:
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *connection) send(message mcp.JSONRPCMessage) {
	if message == nil {
		return
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.encoder.Encode(message) != nil {
		c.hangUp()
	}
}

// callGroup is a WaitGroup that may be added to while it is waited for, and
// then turns the new work away.
type callGroup struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// enter reports false once the group is waited for.
func (g *callGroup) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Add(1)
	}
	return !g.closed
}

func (g *callGroup) leave() { g.running.Done() }

func (g *callGroup) wait() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}
