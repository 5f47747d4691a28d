package mcpserver

import (
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/server"

	"bulkhead/internal/fault"
)

const (
	sessionPrefix = "bulkhead-"
	sessionLength = len(sessionPrefix) + 26 // the length of rand.Text
)

// sessionIDs issues the ids of Streamable HTTP sessions. It accepts any id of the right form
// until its client ends it, so that clients can go on with their old id after the server
// restarts. That is safe because a session holds nothing essential, and the token is what
// authenticates.
type sessionIDs struct {
	mu    sync.Mutex
	ended [256]string // a ring buffer of the most recently ended ids
	next  int
}

// ResolveSessionIdManager gets no request when mcp-go frees an idle session. The session's id
// must stay valid then, so that call gets a manager that is thrown away.
func (s *sessionIDs) ResolveSessionIdManager(r *http.Request) server.SessionIdManager { //nolint:revive // mcp-go's name
	if r == nil {
		return &sessionIDs{}
	}
	return s
}

func (s *sessionIDs) Generate() string { return (sessionPrefix + rand.Text())[:sessionLength] }

func (s *sessionIDs) Validate(id string) (ended bool, err error) {
	if len(id) != sessionLength || !strings.HasPrefix(id, sessionPrefix) {
		return false, errors.New("not a session id of this server")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.ended[:], id), nil
}

func (s *sessionIDs) Terminate(id string) (notAllowed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(id) == sessionLength {
		s.ended[s.next] = id
		s.next = (s.next + 1) % len(s.ended)
	}
	return false, nil
}

// admit answers the request itself when it returns false.
func (s *sessionIDs) admit(w http.ResponseWriter, id string) bool {
	ended, err := s.Validate(id)
	if ended || err != nil {
		refuse(w, http.StatusNotFound, fault.New(fault.NotFound, "that session has ended, or never began").Next("Send initialize with no session id."))
	}
	return !ended && err == nil
}
