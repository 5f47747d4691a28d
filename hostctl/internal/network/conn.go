package network

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// clientConn is a connection from the workspace. It counts its bytes for the record.
type clientConn struct {
	net.Conn
	session *session
	release func()
	// use is the connection's current destination, and the check that keeps it allowed.
	use atomic.Pointer[use]
	// unassigned counts the bytes that were read before there was a use.
	unassigned atomic.Int64
	closed     atomic.Bool
}

type use struct {
	destination string
	allowedBy   func(Policy) bool
}

// plainTunnel is a tunnel to port 80, whose requests are served like those that came without one.
type plainTunnel struct {
	net.Conn
	client *clientConn
	target endpoint
}

// connKey finds a request's *clientConn or plainTunnel in its context.
type connKey struct{}

func clientOf(r *http.Request) *clientConn {
	conn := r.Context().Value(connKey{})
	if tunnel, ok := conn.(plainTunnel); ok {
		return tunnel.client
	}
	return conn.(*clientConn)
}

// begin says where the connection's bytes go from now on, and what keeps it allowed.
func (c *clientConn) begin(destination string, allowedBy func(Policy) bool) {
	c.use.Store(&use{destination, allowedBy})
	c.session.recorder.add(Usage{Destination: destination, Allowed: 1, Sent: c.unassigned.Swap(0)})
}

// end stops counting the connection's bytes.
func (c *clientConn) end() {
	c.use.Store(nil)
	c.unassigned.Store(0)
}

func (c *clientConn) Read(p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := c.Conn.Read(p)
	if u := c.use.Load(); u == nil {
		c.unassigned.Add(int64(n))
	} else if n > 0 {
		c.session.recorder.add(Usage{Destination: u.destination, Sent: int64(n)})
	}
	return n, err
}

func (c *clientConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if u := c.use.Load(); u != nil {
		c.session.recorder.add(Usage{Destination: u.destination, Received: int64(n)})
	}
	return n, err
}

// Close also ends reads. Closing a stream ends only writes, and leaves the rest to the workspace.
func (c *clientConn) Close() error {
	c.closed.Store(true)
	c.release()
	c.session.mu.Lock()
	delete(c.session.conns, c)
	c.session.mu.Unlock()
	_ = c.SetDeadline(time.Now()) // A stream's deadline cannot fail.
	return c.Conn.Close()
}
