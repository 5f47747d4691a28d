package bridge

import (
	"context"
	"hash/fnv"
	"io"
	"net"
	"strconv"
	"sync"

	"bulkhead/internal/fault"
)

// PortInUse means that a local port cannot be listened on.
const PortInUse fault.Code = "PORT_IN_USE"

// StablePort returns the same local port for a name every time. Its range is below the ports
// that systems use for outgoing connections.
func StablePort(name string) int {
	const first, count = 20000, 10000
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return first + int(hash.Sum32()%count)
}

// Address is a local port as host:port. It is always on loopback.
func Address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// Listen listens on a loopback port.
func Listen(port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", Address(port))
	if err != nil {
		return nil, fault.New(PortInUse, "local port %d cannot be used: %w", port, err).
			Next("Choose another as LOCAL:PORT, or end an earlier forward with `hostctl forward --stop`.")
	}
	return listener, nil
}

// maxConnections bounds the processes that local programs can start in a
// workspace through one port. Further connections wait in the listener's queue.
const maxConnections = 64

// Forward gives each connection a link of its own until ctx ends, and closes
// the listener. A connection that fails is reported, and the others go on.
func Forward(ctx context.Context, listener net.Listener, dial Dial, report func(error)) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	slots := make(chan struct{}, maxConnections)
	for {
		slots <- struct{}{}
		connection, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		connections.Go(func() {
			defer func() { <-slots }()
			if err := forwardOne(ctx, connection, dial); fault.CodeOf(err) != fault.Internal && ctx.Err() == nil {
				report(err)
			}
		})
	}
}

func forwardOne(ctx context.Context, connection net.Conn, dial Dial) error {
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	link, err := dial(ctx)
	if err != nil {
		return err
	}
	defer link.Close()
	// This goroutine ends when the connection is closed, which happens once the link's output ends.
	go func() {
		_, _ = io.Copy(link, connection)
		_ = link.CloseWrite()
	}()
	_, err = io.Copy(connection, link)
	return err
}
