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
	// Patience bounds the replay of a handshake, and the wait for the last
	// answers once the client has finished.
	Patience time.Duration
	// Retry is how often to look for a workspace whose tools the client has yet to see.
	Retry time.Duration

	out      io.Writer
	writing  sync.Mutex
	current  *session
	greeting [][]byte // The client's side of the handshake.
	// owesTools is set once the client has been told that there are no tools.
	owesTools bool

	remembering sync.Mutex
	tools       []byte // The agent's last list, for while it is away.
}

// Run returns when the client's input ends or ctx does.
func (s *Stdio) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	s.out = out
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.hangUp()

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
			if s.owesTools {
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
		s.greeting = nil
	}
	var err error
	if m.isRequest() {
		err = s.connect(ctx)
	}
	if m.Method == "initialize" || (m.Method == "notifications/initialized" && len(s.greeting) == 1) {
		s.greeting = append(s.greeting, line)
	}
	switch {
	case err != nil:
		s.write(s.standIn(m, line, err))
	case s.current != nil && !s.current.send(m, line) && m.isRequest():
		s.write(failure(m, errNotSent))
	}
}

// connect makes sure of a live session.
func (s *Stdio) connect(ctx context.Context) error {
	if s.current != nil && s.current.isLive() {
		return nil
	}
	s.hangUp()
	link, err := s.Dial(ctx)
	if err != nil {
		return err
	}
	s.current = newSession(link, s.deliver)
	if err := s.current.replay(ctx, s.greeting, s.Patience); err != nil {
		s.hangUp()
		return err
	}
	if s.owesTools {
		s.owesTools = false
		s.write([]byte(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}` + "\n"))
	}
	return nil
}

// deliver passes on a line from the agent. Method names the request that it answers, if any.
func (s *Stdio) deliver(method string, line []byte) {
	if method == "tools/list" {
		if result := resultOf(line); result != nil {
			s.remembering.Lock()
			s.tools = result
			s.remembering.Unlock()
		}
	}
	s.write(line)
}

func (s *Stdio) write(line []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, _ = s.out.Write(line) // A client that has gone also ends its input, and with it Run.
}

// standIn answers for an agent that cannot be reached. A client that started
// before its workspace must get through the handshake, or it never asks again.
func (s *Stdio) standIn(m message, line []byte, down error) []byte {
	switch m.Method {
	case "initialize":
		return success(m, welcome(line, down))
	case "ping":
		return success(m, []byte(`{}`))
	case "tools/list":
		s.remembering.Lock()
		defer s.remembering.Unlock()
		if s.tools != nil {
			return success(m, s.tools)
		}
		s.owesTools = true
		return success(m, []byte(`{"tools":[]}`))
	}
	return failure(m, down)
}

// drain tells the agent that the client has finished, and passes on its last answers.
func (s *Stdio) drain(ctx context.Context) {
	if s.current == nil || s.current.link.CloseWrite() != nil {
		return
	}
	select {
	case <-s.current.ended:
	case <-time.After(s.Patience):
	case <-ctx.Done():
	}
}

func (s *Stdio) hangUp() {
	if s.current != nil {
		_ = s.current.link.Close() // There is nothing left to lose on it.
		<-s.current.ended
		s.current = nil
	}
}
