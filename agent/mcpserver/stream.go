package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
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

	var writing sync.Mutex
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	send := func(message mcp.JSONRPCMessage) {
		writing.Lock()
		defer writing.Unlock()
		if message != nil && encoder.Encode(message) != nil {
			cancel()
		}
	}
	client := s.newSession(Caller{Transport: "stdio"}, func(note mcp.JSONRPCNotification) { send(note) })

	var calls callGroup
	ended := make(chan error, 1)
	go func() {
		lines := bufio.NewReaderSize(in, 32<<10)
		for {
			line, err := readLine(lines, s.options.MaxMessage)
			switch {
			case line.refused != nil:
				send(refusal(line.id, line.refused))
			case len(line.message) > 0:
				answer := client.accept(ctx, s.options.Rewrite(line.message))
				calls.run(func() { send(answer()) })
			}
			if err != nil {
				ended <- err
				return
			}
		}
	}()

	for {
		select {
		case note := <-client.notes:
			send(note)
		case <-ctx.Done():
			calls.wait()
			return nil
		case err := <-ended:
			defer time.AfterFunc(hangUpGrace, cancel).Stop()
			calls.wait()
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
	}
}

// callGroup is a WaitGroup that may be added to while it is waited for, and
// then drops the new work.
type callGroup struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (g *callGroup) run(work func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Go(work)
	}
}

func (g *callGroup) wait() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}

// line is a message, or the reason that one was refused and its id if known.
type line struct {
	message []byte
	refused error
	id      json.RawMessage
}

// readLine keeps at most limit bytes of a line, and reads past the rest.
func readLine(r *bufio.Reader, limit int) (line, error) {
	var kept, tail []byte
	size := 0
	for {
		chunk, err := r.ReadSlice('\n')
		if size += len(chunk); size <= limit {
			kept = append(kept, chunk...)
		} else {
			if tail == nil {
				kept = append(kept, chunk...)
				kept, tail = bytes.Clone(kept[:min(len(kept), edge)]), kept
			} else {
				tail = append(tail, chunk...)
			}
			tail = bytes.Clone(tail[max(0, len(tail)-edge):])
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if size > limit {
			return line{refused: oversized(limit), id: idAtEdge(kept, tail)}, err
		}
		if refused := vet(kept); refused != nil {
			return line{refused: refused, id: idAtEdge(kept, kept)}, err
		}
		// PowerShell starts what it pipes with a byte order mark.
		return line{message: bytes.TrimSpace(bytes.TrimPrefix(kept, []byte("\uFEFF")))}, err
	}
}
