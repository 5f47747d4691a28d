package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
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

	c := &stream{
		server: s, lines: bufio.NewReaderSize(in, 32<<10), encoder: json.NewEncoder(out),
		hangUp: cancel, unanswered: semaphore.NewWeighted(maxUnanswered),
	}
	c.encoder.SetEscapeHTML(false)
	client := s.newSession(Caller{Transport: transport, Connection: rand.Text()}, func(note mcp.JSONRPCNotification) { c.send(note) })
	ended := make(chan error, 1)
	go func() { ended <- c.serve(ctx, client) }()

	var err error
	select {
	case <-ctx.Done():
	case err = <-ended:
		defer time.AfterFunc(hangUpGrace, cancel).Stop()
	}
	_ = c.unanswered.Acquire(context.WithoutCancel(ctx), maxUnanswered) // This waits for the calls, and cannot fail.
	if errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// stream frames the messages of one client, a line each.
type stream struct {
	server     *Server
	lines      *bufio.Reader
	unanswered *semaphore.Weighted
	hangUp     context.CancelFunc

	writing sync.Mutex
	encoder *json.Encoder
}

// serve reads requests until the input ends, and answers each in a goroutine of its own.
func (c *stream) serve(ctx context.Context, client *session) error {
	for {
		release := func() {}
		line, size, readErr := c.readLine(func() { release = c.server.large.acquire(ctx) })
		dropReadBuffers(size)
		if err := c.unanswered.Acquire(ctx, 1); err != nil {
			release()
			return err
		}
		answer := c.accept(ctx, client, line, size)
		go func() {
			defer c.unanswered.Release(1)
			growStack(0)
			response := answer()
			release()
			c.send(response)
		}()
		// Yielding starts the answer on this thread, which is already awake. It
		// also starts calls that arrive together in the order that they were sent.
		runtime.Gosched()
		if readErr != nil {
			return readErr
		}
	}
}

// accept returns the function that answers a line which had size bytes.
func (c *stream) accept(ctx context.Context, client *session, line []byte, size int) func() mcp.JSONRPCMessage {
	err := checkText(line)
	if limit := c.server.options.MaxMessage; size > limit {
		err = oversized(limit)
	}
	if err != nil {
		c.send(refusal(findID(line), err))
	} else if line = trim(line); len(line) > 0 {
		return client.accept(ctx, c.server.options.Rewrite(line))
	}
	return answered(nil)
}

// readLine returns the next line and its size. Of a line that is over the limit
// it keeps only the two ends, which hold its id. It calls onLarge before it reads
// the rest of a large line. The last line may come with an error.
func (c *stream) readLine(onLarge func()) (line []byte, size int, err error) {
	var chunks [][]byte
	for {
		chunk, err := c.lines.ReadSlice('\n')
		if size < largeRequest && size+len(chunk) >= largeRequest {
			onLarge()
		}
		if size += len(chunk); size > c.server.options.MaxMessage && len(chunks) > 2 {
			chunks = [][]byte{chunks[0], chunks[len(chunks)-1]}
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return slices.Concat(append(chunks, chunk)...), size, err
		}
		chunks = append(chunks, bytes.Clone(chunk))
	}
}

// plainResult encodes as a tool's result does, but has no MarshalJSON method, whose output
// encoding/json would scan a second time.
type plainResult mcp.CallToolResult

func (c *stream) send(message mcp.JSONRPCMessage) {
	if message == nil {
		return
	}
	if response, ok := message.(mcp.JSONRPCResponse); ok {
		if result, ok := response.Result.(*mcp.CallToolResult); ok {
			response.Result = (*plainResult)(result)
			message = response
		}
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.encoder.Encode(message) != nil {
		c.hangUp()
	}
}

// growStack makes a new goroutine's stack large enough for a call while it is
// still empty. Growing it step by step would add a twentieth to a small call.
//
//go:noinline
func growStack(i int) byte {
	var frame [12 << 10]byte
	return frame[i]
}
