package mcpserver

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/sync/semaphore"
)

// hangUpGrace is how long calls may run on after the input ends. It lets
// `printf REQUESTS | bulkhead stdio` get its answers, and still ends the
// commands of a client that has gone.
const hangUpGrace = 2 * time.Second

// maxUnanswered stops the reading of a stream whose client does not read its
// replies, which would otherwise pile up. It leaves room for every call that
// may run or wait, and for refusing more.
const maxUnanswered = maxRunning + maxWaiting + 64

// ServeStdio is ServeStream on this process's standard input and output.
func (s *Server) ServeStdio(ctx context.Context) error {
	return s.ServeStream(ctx, "stdio", os.Stdin, os.Stdout)
}

// ServeStream serves one client that sends a JSON-RPC message a line, and
// records its calls under the name transport. It returns once the input or ctx
// has ended, or out has failed, and every call has finished. If in is still
// open then, the caller closes it to free the goroutine that reads it.
func (s *Server) ServeStream(ctx context.Context, transport string, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	c := &connection{
		lines: bufio.NewReaderSize(in, 32<<10), encoder: json.NewEncoder(out), hangUp: cancel,
		turn: make(chan struct{}), ended: make(chan error, 1), unanswered: semaphore.NewWeighted(maxUnanswered),
	}
	c.encoder.SetEscapeHTML(false)
	c.client = s.newSession(Caller{Transport: transport}, func(note mcp.JSONRPCNotification) { c.send(note) })
	go c.serve(ctx)

	var err error
	select {
	case <-ctx.Done():
	case err = <-c.ended:
		defer time.AfterFunc(hangUpGrace, cancel).Stop()
	}
	_ = c.unanswered.Acquire(context.WithoutCancel(ctx), maxUnanswered) // waits for the calls, and cannot fail
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// connection is a stream that goroutines take turns to read. The one that has
// read a message passes the turn on and answers it itself, because waking
// another thread to do the work would add a fifth to a small call.
type connection struct {
	client     *session
	unanswered *semaphore.Weighted
	hangUp     context.CancelFunc
	ended      chan error // why there is no more to read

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
		if c.unanswered.Acquire(ctx, 1) != nil {
			return
		}
		if err != nil {
			c.ended <- err
		} else {
			c.passTurn(ctx)
		}
		c.send(answer())
		c.unanswered.Release(1)
		if err != nil || !c.awaitTurn(ctx) {
			return
		}
	}
}

// next reads a line, and returns the work that answers it. The input's last
// line may come with an error.
func (c *connection) next(ctx context.Context) (answer func() mcp.JSONRPCMessage, _ error) {
	server, done := c.client.server, func() {}
	line, err := readLine(c.lines, server.options.MaxMessage, func() { done = server.awaitBulkyTurn(ctx) })
	work := func() mcp.JSONRPCMessage { return nil }
	switch {
	case line.refused != nil:
		c.send(refusal(line.id, line.refused))
	case len(line.message) > 0:
		work = c.client.accept(ctx, server.options.Rewrite(line.message))
	}
	return func() mcp.JSONRPCMessage {
		defer done()
		return work()
	}, err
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
