package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// maxLogSize is the size past which Start begins a new log.
const maxLogSize = 1 << 20

// Start starts a daemon unless one is running, and returns when it answers. If the HTTP port
// is taken and needPort is true, Start fails. If needPort is false, the daemon then serves
// only its Unix socket.
func Start(dir statedir.Dir, settings config.Settings, needPort bool) (contract.Status, error) {
	startLock := flock.New(dir.Join(startLockFile))
	if err := startLock.Lock(); err != nil {
		return contract.Status{}, cannotStart(err)
	}
	defer startLock.Close()
	if Running(dir) {
		return QueryStatus(dir)
	}
	if _, err := TokenFile(dir).Load(); err != nil {
		return contract.Status{}, err
	}

	// If a model switched to plan mode, that survives a restart of the container. If it
	// switched to act mode, the configured mode applies again.
	if dir.DaemonMode().Load(string(settings.Mode)).Current != string(mcpserver.Plan) {
		if err := dir.DaemonMode().RemoveUnlessSetByPerson(); err != nil {
			return contract.Status{}, cannotStart(err)
		}
	}

	workerConfig := WorkerConfig{Settings: settings, Dir: dir}
	web, err := mcpserver.Listen(settings.Listen, "--listen")
	if err != nil && needPort {
		return contract.Status{}, err
	} else if err != nil {
		workerConfig.ListenError = err.Error()
	}
	logSize, err := spawn(workerConfig, web)
	if err != nil {
		return contract.Status{}, cannotStart(err)
	}
	status, err := QueryStatus(dir)
	if err != nil {
		// A worker that cannot start logs the reason as its last line.
		if log, _ := os.ReadFile(dir.Join(logFile)); int64(len(log)) > logSize {
			lines := strings.Split(strings.TrimSpace(string(log[logSize:])), "\n")
			return status, fault.New(CannotStart, "the daemon did not start: %s", strings.TrimSuffix(strings.TrimPrefix(lines[len(lines)-1], "bulkhead: "), ".")).
				Next("Its log is %s.", dir.Join(logFile))
		}
	}
	return status, err
}

func cannotStart(err error) error {
	return fault.New(CannotStart, "cannot start the daemon: %w", err).Next("Run `bulkhead serve` to see the agent work in the foreground.")
}

// spawn starts the supervisor, and closes this process's copies of the lock and the sockets.
// It returns the size that the log had before the start.
func spawn(workerConfig WorkerConfig, web net.Listener) (logSize int64, err error) {
	files := make([]*os.File, lockFD-socketFD+1)
	defer func() {
		for _, file := range files {
			_ = file.Close() // The supervisor has its own copy.
		}
	}()
	if web != nil {
		defer web.Close()
		if files[httpFD-socketFD], err = web.(*net.TCPListener).File(); err != nil {
			return 0, err
		}
	}
	daemonLock, err := lockInheritable(workerConfig.Dir.Join(daemonLockFile))
	if err != nil {
		return 0, err
	}
	files[lockFD-socketFD] = daemonLock
	if files[0], err = bindSocket(workerConfig.Dir); err != nil {
		return 0, err
	}
	log, logSize, err := openLog(workerConfig.Dir)
	if err != nil {
		return 0, err
	}
	defer log.Close()

	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	supervisor := exec.Command(self, SuperviseCommand)
	supervisor.Dir = "/"
	supervisor.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "BULKHEAD_TOKEN=") })
	supervisor.Stdout, supervisor.Stderr, supervisor.ExtraFiles = log, log, files
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := supervisor.StdinPipe()
	if err != nil {
		return 0, err
	}
	if err := supervisor.Start(); err != nil {
		return 0, err
	}
	_, err = daemonLock.WriteAt(fmt.Appendf(nil, "%-10d\n", supervisor.Process.Pid), 0)
	if err == nil {
		err = json.NewEncoder(stdin).Encode(workerConfig)
	}
	return logSize, errors.Join(err, stdin.Close(), supervisor.Process.Release())
}

func bindSocket(dir statedir.Dir) (*os.File, error) {
	if err := os.RemoveAll(dir.Join(socketFile)); err != nil {
		return nil, err
	}
	listener, err := withSocketAddress(dir, func(at *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", at) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	return listener.File()
}

func openLog(dir statedir.Dir) (*os.File, int64, error) {
	path, size := dir.Join(logFile), int64(0)
	if info, err := os.Stat(path); err == nil && (info.Size() <= maxLogSize || os.Rename(path, path+".1") != nil) {
		size = info.Size()
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return log, size, err
}
