// Package bridge connects clients on the host to a workspace: MCP over
// standard input and output, and TCP ports over loopback. Both dial again for
// the next use, so they outlive the workspace's restarts.
package bridge

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"time"
)

// Link is one connection into a workspace.
type Link interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Dial opens a link. Its error is shown to the client, so it says what to do.
type Dial func(ctx context.Context) (Link, error)

// Stdio carries one MCP client's messages to an agent and back, unchanged. When
// the link breaks, calls under way fail and are never sent again; the next call
// dials anew and replays the handshake.
type Stdio struct {
	Dial Dial
	// Timeout bounds the replay of a handshake, and the wait for the last
	// answers once the client has finished.
	Timeout time.Duration
	// Retry is how often to dial again while the client has only an empty list of tools.
	Retry time.Duration

	out       io.Writer
	writeMu   sync.Mutex
	current   *session
	handshake [][]byte // This is what the client sent during the handshake.
	// sentEmptyTools is set once the client has been told that there are no tools.
	sentEmptyTools bool

	toolsMu sync.Mutex
	tools   []byte // This is the agent's last list of tools, which is served while it is unreachable.
}

// Run returns when the client's input ends or ctx does.
func (s *Stdio) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	s.out = out
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.closeSession()

	lines, failed := make(chan []byte), make(chan error, 1)
	go func() {
		// The client is the user's own program, and the agent answers a message that is too long.
		failed <- eachLine(in, math.MaxInt, func(line []byte) {
			select {
			case lines <- line:
			case <-ctx.Done():
			}
		})
	}()
	retry := time.NewTicker(s.Retry)
	defer retry.Stop()
	for {
		select {
		case line := <-lines:
			s.send(ctx, line)
		case <-retry.C:
			if s.sentEmptyTools {
				_ = s.connect(ctx) // The next tick tries again.
			}
		case err := <-failed:
			s.drain(ctx)
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

// eachLine yields lines that are not blank, each with its line feed. It stops
// with errTooLong at a line of more than limit bytes.
func eachLine(from io.Reader, limit int, each func(line []byte)) error {
	buffered := bufio.NewReaderSize(from, 64<<10)
	for {
		line, err := readLine(buffered, limit)
		if err != nil {
			line = append(line, '\n')
		}
		if len(bytes.TrimSpace(line)) > 0 {
			each(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func readLine(from *bufio.Reader, limit int) ([]byte, error) {
	var line []byte
	for {
		piece, err := from.ReadSlice('\n')
		if len(line)+len(piece) > limit {
			return nil, errTooLong
		}
		line = append(line, piece...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (s *Stdio) send(ctx context.Context, line []byte) {
	m := parse(line)
	if m.Method == "initialize" {
		s.handshake = nil
	}
	var err error
	if m.isRequest() {
		err = s.connect(ctx)
	}
	if m.Method == "initialize" || (m.Method == "notifications/initialized" && len(s.handshake) == 1) {
		s.handshake = append(s.handshake, line)
	}
	switch {
	case err != nil:
		s.write(s.answerOffline(m, line, err))
	case s.current != nil && !s.current.send(m, line) && m.isRequest():
		s.write(failure(m, errNotSent))
	}
}

// connect dials and replays the handshake, unless the current session is still alive.
func (s *Stdio) connect(ctx context.Context) error {
	if s.current != nil && s.current.isLive() {
		return nil
	}
	s.closeSession()
	link, err := s.Dial(ctx)
	if err != nil {
		return err
	}
	s.current = newSession(link, s.deliver)
	if err := s.current.replay(ctx, s.handshake, s.Timeout); err != nil {
		s.closeSession()
		return err
	}
	if s.sentEmptyTools {
		s.sentEmptyTools = false
		s.write([]byte(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}` + "\n"))
	}
	return nil
}

// deliver passes on a line from the agent. Method names the request that it answers, if any.
func (s *Stdio) deliver(method string, line []byte) {
	if method == "tools/list" {
		if result := resultOf(line); result != nil {
			s.toolsMu.Lock()
			s.tools = result
			s.toolsMu.Unlock()
		}
	}
	s.write(line)
}

func (s *Stdio) write(line []byte) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	_, _ = s.out.Write(line) // If the client has gone, its input ends too, and that ends Run.
}

// answerOffline answers for an agent that cannot be reached. A client that started
// before its workspace must get through the handshake, or it never asks again.
func (s *Stdio) answerOffline(m message, line []byte, dialErr error) []byte {
	switch m.Method {
	case "initialize":
		return success(m, offlineInitializeResult(line, dialErr))
	case "ping":
		return success(m, []byte(`{}`))
	case "tools/list":
		s.toolsMu.Lock()
		defer s.toolsMu.Unlock()
		if s.tools != nil {
			return success(m, s.tools)
		}
		s.sentEmptyTools = true
		return success(m, []byte(`{"tools":[]}`))
	}
	return failure(m, dialErr)
}

// drain tells the agent that the client has finished, and passes on its last answers.
func (s *Stdio) drain(ctx context.Context) {
	if s.current == nil || s.current.link.CloseWrite() != nil {
		return
	}
	select {
	case <-s.current.ended:
	case <-time.After(s.Timeout):
	case <-ctx.Done():
	}
}

func (s *Stdio) closeSession() {
	if s.current != nil {
		_ = s.current.link.Close() // The session fails any requests that are still waiting.
		<-s.current.ended
		s.current = nil
	}
}
