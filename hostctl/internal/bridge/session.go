package bridge

import (
	"context"
	"errors"
	"sync"
	"time"
)

// session is the life of one link. Every request sent on it gets exactly one
// answer: the agent's, or a failure when the link ends.
type session struct {
	link    Link
	deliver func(method string, line []byte)
	ended   chan struct{}
	greeted chan struct{}

	mu      sync.Mutex
	broken  bool
	pending map[string]message
}

// replayID stands in for the client's id when its handshake is replayed.
const replayID = `"hostctl-replay"`

func newSession(link Link, deliver func(method string, line []byte)) *session {
	s := &session{
		link: link, deliver: deliver, pending: map[string]message{},
		ended: make(chan struct{}), greeted: make(chan struct{}, 1),
	}
	go s.listen()
	return s
}

func (s *session) listen() {
	defer close(s.ended)
	reason := errLost
	if err := eachLine(s.link, maxMessage, s.receive); errors.Is(err, errTooLong) {
		reason = errTooLong
		_ = s.link.Close() // This unblocks a write to a workspace that is still sending.
	}

	s.mu.Lock()
	lost := s.pending
	s.broken, s.pending = true, nil
	s.mu.Unlock()
	for _, request := range lost {
		s.deliver("", failure(request, reason))
	}
}

func (s *session) receive(line []byte) {
	m := parse(line)
	switch {
	case !m.valid:
		// Half a message, cut off with the link, would break the client's parser.
	case m.Method != "":
		s.deliver("", line)
	case string(m.ID) == replayID:
		select {
		case s.greeted <- struct{}{}:
		default:
		}
	default:
		s.mu.Lock()
		request := s.pending[m.key()]
		delete(s.pending, m.key())
		s.mu.Unlock()
		s.deliver(request.Method, line)
	}
}

func (s *session) isLive() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.broken
}

// send returns false if the link had ended, and nothing was written.
func (s *session) send(m message, line []byte) bool {
	s.mu.Lock()
	broken := s.broken
	switch {
	case broken:
	case m.isRequest():
		s.pending[m.key()] = m
	case m.Method == "notifications/cancelled":
		// The client wants no answer now, and the agent need not give one.
		delete(s.pending, cancelledKey(line))
	}
	s.mu.Unlock()
	if broken {
		return false
	}
	if _, err := s.link.Write(line); err != nil {
		_ = s.link.Close() // That ends listen, which answers for the request.
	}
	return true
}

// replay repeats the client's handshake, and keeps the answer from it.
func (s *session) replay(ctx context.Context, greeting [][]byte, patience time.Duration) error {
	if len(greeting) == 0 {
		return nil
	}
	s.send(message{}, withID(greeting[0], replayID))
	select {
	case <-s.greeted:
	case <-s.ended:
		return errNotSent
	case <-time.After(patience):
		return errNotSent
	case <-ctx.Done():
		return ctx.Err()
	}
	for _, line := range greeting[1:] {
		s.send(message{}, line)
	}
	return nil
}
