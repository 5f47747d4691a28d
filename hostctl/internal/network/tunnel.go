package network

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
)

const (
	established = "HTTP/1.1 200 Connection established\r\n\r\n"
	// tlsHandshake is the first byte of a TLS greeting.
	tlsHandshake = 0x16
	// copyBuffer is how much of a download goes into one frame of the link. Fewer, larger frames cost less.
	copyBuffer = 128 << 10
)

// tunnel serves CONNECT. Many sites can share an address, so the client must go on to name the host that was allowed.
func (s *session) tunnel(w http.ResponseWriter, r *http.Request, target endpoint, v verdict) {
	conn := clientOf(r)
	if target.port == httpPort { // Node's fetch asks for a tunnel even for plain HTTP.
		if rest, err := openTunnel(w); err == nil {
			s.handOver(plainTunnel{bufferedConn{conn, rest}, conn, target})
		}
		return
	}
	server, err := s.Dialer.tunnel(r.Context(), target, v)
	if err != nil {
		s.unreachable(w, r, target, err)
		return
	}
	defer server.Close()
	defer conn.Close()
	defer context.AfterFunc(r.Context(), func() { _ = server.Close() })()
	conn.begin(target.String(), stillAllows(target, v))
	client, err := openTunnel(w)
	if err != nil {
		return
	}

	// The download starts at once, because in some protocols the server speaks first.
	// An error in either direction ends the tunnel, just as the end of the data does.
	downloaded := make(chan struct{})
	go func() {
		defer close(downloaded)
		defer conn.Close()
		_, _ = io.CopyBuffer(conn, struct{ io.Reader }{server}, make([]byte, copyBuffer))
	}()
	greeting, err := readGreeting(client, target)
	if err == nil {
		_, _ = io.Copy(server, io.MultiReader(greeting, client))
	} else if errors.Is(err, errWrongName) {
		s.recorder.add(Usage{Destination: target.String(), Allowed: -1})
		s.report(conn, Denial{Destination: target.String(), Reason: err.Error()})
	}
	_, _ = server.Close(), conn.Close()
	<-downloaded
}

// openTunnel takes the connection from the HTTP server, and returns the reader of what the client sends next.
func openTunnel(w http.ResponseWriter) (*bufio.Reader, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, established); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return buffered.Reader, nil
}

var errWrongName = errors.New("the connection did not start with a TLS greeting for that host")

// readGreeting checks the start of a tunnel, and returns the bytes that it has consumed.
// Port 443 must carry TLS. Another port may carry anything, since a rule has named it.
func readGreeting(client *bufio.Reader, target endpoint) (io.Reader, error) {
	var consumed bytes.Buffer
	first, err := client.Peek(1)
	if err != nil || (first[0] != tlsHandshake && target.port != httpsPort) {
		return &consumed, err
	}
	// crypto/tls parses the greeting, and the handshake is given up before anything is sent.
	result := errWrongName
	_ = tls.Server(readOnlyConn{from: io.TeeReader(client, &consumed)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			named, _ := parseEndpoint(hello.ServerName)
			// TLS has no way to name an address.
			if _, err := netip.ParseAddr(target.host); named.host == target.host || (err == nil && hello.ServerName == "") {
				result = nil
			}
			return nil, io.EOF
		},
	}).Handshake()
	return &consumed, result
}

// readOnlyConn has the two methods that a TLS handshake calls.
type readOnlyConn struct {
	net.Conn
	from io.Reader
}

func (c readOnlyConn) Read(p []byte) (int, error) { return c.from.Read(p) }
func (readOnlyConn) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }
