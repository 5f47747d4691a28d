package network

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"bulkhead/internal/contract"
)

// Proxy serves the connections of one workspace.
type Proxy struct {
	Allowlist Allowlist
	Dialer    Dialer
	// GitLogin returns the person's login for a repository, or an empty password if there is none.
	GitLogin func(ctx context.Context, remote string) (user, password string)
	// Getenv reads the variables that credentials name.
	Getenv func(name string) string
}

// checkInterval is how often open connections are checked against the rules, and the record is written.
const checkInterval = 200 * time.Millisecond

// session is one link to the agent. It is the listener of its own HTTP server.
type session struct {
	Proxy
	mux        *yamux.Session
	recorder   recorder
	transports map[verdict]transport
	accepted   chan net.Conn

	mu    sync.Mutex
	conns map[*clientConn]struct{}

	loginMu sync.Mutex
	// gitLogin is the Authorization header for the repository, once it is known.
	gitLogin   string
	gitLoginAt time.Time
}

// Serve answers the connections that the agent passes over link, until the link fails or ctx ends.
// It calls ready once the agent is using the link, and closes the link at the end. The connections
// are yamux streams over one exec. A download is bound by the processors, so a window of 2 MiB in
// place of the default 256 KiB hardly helps.
func (p Proxy) Serve(ctx context.Context, link io.ReadWriteCloser, ready func()) {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	mux, _ := yamux.Server(link, config) // It fails only for an invalid configuration.
	s := &session{
		Proxy: p, mux: mux, recorder: recorder{file: p.Allowlist.Record()}, accepted: make(chan net.Conn), conns: map[*clientConn]struct{}{},
		transports: map[verdict]transport{publicOnly: newTransport(p.Dialer, publicOnly), anyAddress: newTransport(p.Dialer, anyAddress)},
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = mux.Close() })
	server := &http.Server{
		Handler: s, ErrorLog: silent, MaxHeaderBytes: 64 << 10, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	var tasks sync.WaitGroup
	tasks.Go(s.acceptStreams)
	tasks.Go(s.watch)
	tasks.Go(func() {
		if s.tell("") == nil {
			ready()
		}
	})
	_ = server.Serve(s) // It returns when the link has closed.
	tasks.Wait()
	for _, t := range s.transports {
		t.close()
	}
	s.recorder.flush()
}

// silent drops the log of the HTTP packages. The workspace is told of each failure that concerns it.
var silent = log.New(io.Discard, "", 0)

// acceptStreams ends the session if the agent does not keep to its limit of connections, since
// each may fill a buffer here. The margin is for streams that only one side has closed yet.
func (s *session) acceptStreams() {
	defer s.mux.Close()
	for {
		stream, err := s.mux.Accept()
		if err != nil || s.mux.NumStreams() > 2*contract.MaxProxyConnections {
			return
		}
		conn := &clientConn{Conn: stream, session: s, release: contract.EndReadsWith(s.mux.CloseChan(), stream)}
		s.mu.Lock()
		s.conns[conn] = struct{}{}
		full := len(s.conns) > 2*contract.MaxProxyConnections
		s.mu.Unlock()
		if full {
			return
		}
		s.handOver(conn)
	}
}

// handOver gives a connection to the HTTP server.
func (s *session) handOver(conn net.Conn) {
	select {
	case s.accepted <- conn:
	case <-s.mux.CloseChan():
	}
}

func (s *session) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.mux.CloseChan():
		return nil, net.ErrClosed
	}
}

func (s *session) Close() error   { return s.mux.Close() }
func (s *session) Addr() net.Addr { return s.mux.Addr() }

// watch closes the connections that a change of the rules has denied, and keeps the record current.
func (s *session) watch() {
	for tick := time.Tick(checkInterval); ; {
		select {
		case <-s.mux.CloseChan():
			return
		case <-tick:
		}
		s.recorder.flush()
		s.mu.Lock()
		open := slices.Collect(maps.Keys(s.conns))
		s.mu.Unlock()
		if len(open) == 0 {
			continue
		}
		// The uses are read first, so that none was allowed by newer rules than these.
		uses := make([]*use, len(open))
		for i, conn := range open {
			uses[i] = conn.use.Load()
		}
		policy, _ := s.Allowlist.Policy().Load() // Rules that cannot be read allow nothing.
		for i, conn := range open {
			if uses[i] != nil && !uses[i].allowedBy(policy) {
				_ = conn.Close()
			}
		}
	}
}

// tell gives the agent a notice for the next tool result, and returns when the agent has it.
func (s *session) tell(notice string) error {
	stream, err := s.mux.Open()
	if err != nil {
		return err
	}
	_ = stream.SetDeadline(time.Now().Add(dialTimeout)) // A stream's deadline cannot fail.
	_, err = io.WriteString(stream, notice)
	if err = errors.Join(err, stream.Close()); err == nil {
		_, err = io.Copy(io.Discard, stream)
	}
	if err == nil && s.mux.IsClosed() {
		return net.ErrClosed
	}
	return err
}
