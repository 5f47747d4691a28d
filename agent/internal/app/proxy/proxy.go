// Package proxy is the container's end of a network allowlist. It passes each connection to its
// port on to a hostctl, and neither reads nor decides anything: the container has no other way out,
// so a process that takes this one's place gains nothing.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/net/netutil"

	"bulkhead/internal/contract"
)

// Proxy holds the links to the hostctl processes that serve a workspace.
type Proxy struct {
	// Workspace is the name by which hostctl knows this container.
	Workspace string

	mu      sync.Mutex
	links   []*yamux.Session // oldest first
	notices []string
}

const (
	maxNotices    = 8
	maxNoticeSize = 1 << 10
)

// Serve passes on the listener's connections until ctx ends.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	listener = netutil.LimitListener(listener, contract.MaxProxyConnections)
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			connections.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				p.pass(conn)
			})
		case errors.Is(err, net.ErrClosed):
			return nil
		default: // The process is probably out of descriptors, which is temporary.
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// pass copies both ways. An error in either direction ends the connection, just as the end of the data does.
func (p *Proxy) pass(conn net.Conn) {
	stream := p.open()
	if stream == nil {
		p.refuse(conn)
		return
	}
	defer contract.EndReadsWith(stream.Session().CloseChan(), stream)()
	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		defer stream.Close()
		_, _ = io.Copy(stream, conn)
	}()
	_, _ = io.CopyBuffer(conn, stream, make([]byte, copyBuffer))
	_, _ = conn.Close(), stream.SetWriteDeadline(time.Now())
	// If the client has gone, hostctl may be waiting for room to write before it notices.
	_, _ = io.Copy(io.Discard, stream)
	<-uploaded
}

const copyBuffer = 64 << 10

// open uses the oldest link that works, since that hostctl is the likeliest to stay. It returns nil if there is none.
func (p *Proxy) open() *yamux.Stream {
	p.mu.Lock()
	links := slices.Clone(p.links)
	p.mu.Unlock()
	for _, link := range links {
		if stream, err := link.OpenStream(); err == nil {
			return stream
		}
	}
	return nil
}

func (p *Proxy) refuse(conn net.Conn) {
	message := fmt.Sprintf("This workspace reaches the network only through hostctl, and none is connected. The user can run `hostctl net serve %s` on the host.", p.Workspace)
	p.note(message)
	// The request is read first and to its end, because a client may drop an answer that comes earlier or is followed by a reset.
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	_, _ = conn.Read(make([]byte, 1))
	fmt.Fprintf(conn, "HTTP/1.1 %d No hostctl is connected\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s\n",
		http.StatusBadGateway, len(message)+1, message)
	_, _ = io.Copy(io.Discard, conn)
}

// Attach uses a link to a hostctl until it closes.
func (p *Proxy) Attach(conn io.ReadWriteCloser) {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	link, _ := yamux.Client(conn, config) // It fails only for an invalid configuration.
	defer link.Close()
	p.mu.Lock()
	p.links = append(p.links, link)
	p.mu.Unlock()
	for stream, err := link.Accept(); err == nil; stream, err = link.Accept() {
		notice, _ := io.ReadAll(io.LimitReader(stream, maxNoticeSize)) // A part of a notice is better than none.
		p.note(string(notice))
		_ = stream.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.links = slices.DeleteFunc(p.links, func(other *yamux.Session) bool { return other == link })
}

// note keeps the latest few notices.
func (p *Proxy) note(notice string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if notice != "" && !slices.Contains(p.notices, notice) {
		p.notices = append(p.notices[max(0, len(p.notices)+1-maxNotices):], notice)
	}
}

// TakeNotices returns what was denied or could not be reached since the last call.
func (p *Proxy) TakeNotices() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	notices := p.notices
	p.notices = nil
	return notices
}
