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

// WorkerConfig is sent to the supervisor and the worker on stdin. On a command line or in the
// environment, other processes could read the token in it.
type WorkerConfig struct {
	Settings    config.Settings
	Dir         statedir.Dir
	ListenError string // why there is no HTTP listener
}

func readWorkerConfig() ([]byte, WorkerConfig, error) {
	var workerConfig WorkerConfig
	raw, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = json.Unmarshal(raw, &workerConfig)
	}
	if err != nil {
		return nil, workerConfig, fmt.Errorf("this command is for `bulkhead start` to run: %w", err)
	}
	return raw, workerConfig, nil
}

// Inherited is the configuration and the listeners that a worker gets from its supervisor.
type Inherited struct {
	WorkerConfig
	Socket net.Listener
	HTTP   net.Listener // nil if ListenError is set
}

// Inherit takes over what the supervisor passed to this process.
func Inherit() (in Inherited, err error) {
	if _, in.WorkerConfig, err = readWorkerConfig(); err != nil {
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
