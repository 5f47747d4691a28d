package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// A connection to the socket begins with a handshake of one JSON line each way: the client's
// hello and the daemon's welcome. After that it carries MCP, as on stdio. The hello holds the
// token because Landlock does not keep a sandboxed command from connecting to a Unix socket.
type (
	hello struct {
		Token string `json:"token"`
		Request
	}
	welcome struct {
		Error     string          `json:"error,omitempty"`
		Status    contract.Status `json:"status"`
		Settings  config.Settings `json:"settings"`
		HTTPToken string          `json:"httpToken,omitempty"`
	}
)

// Request is what a client asks of the daemon when it connects.
type Request struct {
	// Env has NAME=value pairs for the commands that the daemon runs from now on.
	Env []string `json:"env,omitempty"`
	// ToolSet names the set of tools for this connection. An older daemon ignores it.
	ToolSet string `json:"toolSet,omitempty"`
	// Cover asks for Service.Cover in place of MCP. The client must wait for the welcome.
	Cover bool `json:"cover,omitempty"`
	// Uplink asks for a link to the allowlist's proxy, in place of MCP.
	Uplink bool `json:"uplink,omitempty"`
}

const (
	handshakeTimeout = 10 * time.Second
	maxHandshakeLine = 64 << 10
)

// Service is what a worker offers on the socket.
type Service struct {
	Server   *mcpserver.Server
	Settings config.Settings
	Status   func() contract.Status
	// HTTPToken gives the token that HTTP needs, which is empty with --no-auth.
	HTTPToken func() (string, error)
	// UpdateEnv receives the NAME=value pairs that a client sends for later commands.
	UpdateEnv func(env []string)
	// Cover serves the hook of an agent's CLI.
	Cover func(context.Context, *net.UnixConn)
	// Uplink uses a link to hostctl until it closes. It is nil if there is no allowlist.
	Uplink func(io.ReadWriteCloser)
}

// Serve answers on the socket until ctx ends and its calls have finished.
func (s Service) Serve(ctx context.Context, dir statedir.Dir, socket net.Listener) error {
	var clients sync.WaitGroup
	defer clients.Wait()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	for {
		conn, err := socket.Accept()
		switch {
		case err == nil:
			clients.Go(func() { s.serve(ctx, dir, conn) })
		case errors.Is(err, net.ErrClosed):
			return nil
		default: // The process is probably out of descriptors, which is temporary.
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// serve handles one connection. It logs no errors, because the client sees the connection
// close and reports that.
func (s Service) serve(ctx context.Context, dir statedir.Dir, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var greeting hello
	rest, err := readHandshake(conn, &greeting)
	if err != nil {
		return
	}
	token, err := TokenFile(dir).Load()
	if err != nil || !mcpserver.SameToken(greeting.Token, token) {
		_ = json.NewEncoder(conn).Encode(welcome{Error: "the token is wrong"})
		return
	}
	server, err := s.Server.ForSet(greeting.ToolSet)
	if greeting.Uplink && s.Uplink == nil {
		err = errors.New("it has no proxy")
	}
	if err != nil {
		_ = json.NewEncoder(conn).Encode(welcome{Error: err.Error()})
		return
	}
	if len(greeting.Env) > 0 {
		s.UpdateEnv(greeting.Env)
	}
	answer := welcome{Status: s.Status(), Settings: s.Settings}
	if answer.HTTPToken, err = s.HTTPToken(); err != nil {
		answer.Error = err.Error()
	}
	switch {
	case json.NewEncoder(conn).Encode(answer) != nil:
	case greeting.Cover:
		s.Cover(ctx, conn.(*net.UnixConn))
	case greeting.Uplink:
		s.Uplink(struct {
			io.Reader
			io.WriteCloser
		}{rest, conn})
	default:
		_ = server.ServeStream(ctx, "connect", rest, conn)
	}
}

// readHandshake decodes the first line, and returns a reader of what follows.
func readHandshake[T hello | welcome](conn net.Conn, greeting *T) (io.Reader, error) {
	if err := conn.SetReadDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, err
	}
	rest := bufio.NewReaderSize(conn, maxHandshakeLine)
	line, err := rest.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	return rest, errors.Join(json.Unmarshal(line, greeting), conn.SetReadDeadline(time.Time{}))
}

// Conn is a connection to the daemon, ready for MCP.
type Conn struct {
	Status    contract.Status
	Settings  config.Settings
	HTTPToken string

	socket *net.UnixConn
	rest   io.Reader
}

// Dial connects to the daemon.
func Dial(dir statedir.Dir, request Request) (*Conn, error) {
	conn, err := dial(dir, request)
	if err != nil {
		return nil, fault.New(NotRunning, "the daemon does not answer: %w", err).
			Next("Run `bulkhead stop`, then `bulkhead start`; its log is %s.", dir.Join(logFile))
	}
	return conn, nil
}

func dial(dir statedir.Dir, request Request) (*Conn, error) {
	token, err := TokenFile(dir).Load()
	if err != nil {
		return nil, err
	}
	socket, err := withSocketAddress(dir, func(at *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, at) })
	if err != nil {
		return nil, err
	}
	var answer welcome
	var rest io.Reader
	if err = json.NewEncoder(socket).Encode(hello{Token: token, Request: request}); err == nil {
		rest, err = readHandshake(socket, &answer)
	}
	if err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return &Conn{Status: answer.Status, Settings: answer.Settings, HTTPToken: answer.HTTPToken, socket: socket, rest: rest}, nil
}

func (c *Conn) Read(p []byte) (int, error)  { return c.rest.Read(p) }
func (c *Conn) Write(p []byte) (int, error) { return c.socket.Write(p) }

// Socket is the connection itself, for a client that has asked for Cover.
func (c *Conn) Socket() *net.UnixConn { return c.socket }

// CloseWrite tells the daemon that no more requests will come.
func (c *Conn) CloseWrite() error { return c.socket.CloseWrite() }

// Close closes the connection.
func (c *Conn) Close() error { return c.socket.Close() }

// QueryStatus returns the status of the daemon.
func QueryStatus(dir statedir.Dir) (contract.Status, error) {
	conn, err := Dial(dir, Request{})
	if err != nil {
		return contract.Status{}, err
	}
	defer conn.Close()
	return conn.Status, nil
}
