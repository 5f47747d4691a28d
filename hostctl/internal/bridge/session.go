package bridge

import (
	"context"
	"errors"
	"sync"
	"time"
)

// session tracks the requests that are waiting on one link. Each gets exactly one answer: the
// agent's, or a failure if the link ends first.
type session struct {
	link           Link
	deliver        func(method string, line []byte)
	ended          chan struct{}
	replayAnswered chan struct{}

	mu      sync.Mutex
	broken  bool
	pending map[string]message
}

// replayID replaces the client's request id when its handshake is replayed.
const replayID = `"hostctl-replay"`

func newSession(link Link, deliver func(method string, line []byte)) *session {
	s := &session{
		link: link, deliver: deliver, pending: map[string]message{},
		ended: make(chan struct{}), replayAnswered: make(chan struct{}, 1),
	}
	go s.readLoop()
	return s
}

func (s *session) readLoop() {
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
		// The line is dropped. It may be half a message from a broken link, which would break the client's parser.
	case m.Method != "":
		s.deliver("", line)
	case string(m.ID) == replayID:
		select {
		case s.replayAnswered <- struct{}{}:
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
		// A cancelled request needs no answer, so it must not get a failure later.
		delete(s.pending, cancelledKey(line))
	}
	s.mu.Unlock()
	if broken {
		return false
	}
	if _, err := s.link.Write(line); err != nil {
		_ = s.link.Close() // This ends readLoop, which then fails the request.
	}
	return true
}

// replay sends the client's handshake to a new link. The agent's answer is not passed on,
// since the client already has one.
func (s *session) replay(ctx context.Context, handshake [][]byte, timeout time.Duration) error {
	if len(handshake) == 0 {
		return nil
	}
	s.send(message{}, withID(handshake[0], replayID))
	select {
	case <-s.replayAnswered:
	case <-s.ended:
		return errNotSent
	case <-time.After(timeout):
		return errNotSent
	case <-ctx.Done():
		return ctx.Err()
	}
	for _, line := range handshake[1:] {
		s.send(message{}, line)
	}
	return nil
}
