package daemon

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
)

// Orders are what a worker is told, on its stdin: a command line or an
// environment would show the token to other processes.
type Orders struct {
	Settings    config.Settings
	Dir         statedir.Dir
	ListenError string // why there is no HTTP listener
}

func readOrders() ([]byte, Orders, error) {
	var orders Orders
	raw, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = json.Unmarshal(raw, &orders)
	}
	if err != nil {
		return nil, orders, fmt.Errorf("this command is for `bulkhead start` to run: %w", err)
	}
	return raw, orders, nil
}

// Inheritance is what a worker gets from its supervisor.
type Inheritance struct {
	Orders
	Socket net.Listener
	HTTP   net.Listener // nil if ListenError is set
}

// Inherit takes over what the supervisor passed to this process.
func Inherit() (in Inheritance, err error) {
	if _, in.Orders, err = readOrders(); err != nil {
		return in, err
	}
	// FileListener's copy is close-on-exec, so no command inherits a socket.
	listen := func(fd uintptr) (net.Listener, error) {
		file := os.NewFile(fd, "listener")
		defer file.Close()
		return net.FileListener(file)
	}
	if in.Socket, err = listen(socketFD); err == nil && in.ListenError == "" {
		in.HTTP, err = listen(httpFD)
	}
	return in, err
}
