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

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// maxLog is the size past which Start begins a new log.
const maxLog = 1 << 20

// Start makes sure that a daemon runs, and returns when it answers. With
// needPort a port that is taken is an error; without, the daemon serves its
// socket alone.
func Start(dir statedir.Dir, settings config.Settings, needPort bool) (contract.Status, error) {
	turn, err := lock(dir.Join(startLock))
	if err != nil {
		return contract.Status{}, cannotStart(err)
	}
	defer turn.Close()
	if Running(dir) {
		return Ask(dir)
	}
	if _, err := TokenFile(dir).Load(); err != nil {
		return contract.Status{}, err
	}

	// A model's switch to plan mode outlasts a restart of the container, and its switch back does not.
	if dir.DaemonMode().Load(string(settings.Mode)) != string(mcpserver.Plan) {
		if err := dir.DaemonMode().Reset(); err != nil {
			return contract.Status{}, cannotStart(err)
		}
	}

	orders := Orders{Settings: settings, Dir: dir}
	web, err := mcpserver.Listen(settings.Listen, "--listen")
	if err != nil && needPort {
		return contract.Status{}, err
	} else if err != nil {
		orders.ListenError = err.Error()
	}
	logged, err := spawn(orders, web)
	if err != nil {
		return contract.Status{}, cannotStart(err)
	}
	status, err := Ask(dir)
	if err != nil {
		// A worker that cannot start has said why, and what to do.
		if log, _ := os.ReadFile(dir.Join(logFile)); int64(len(log)) > logged {
			lines := strings.Split(strings.TrimSpace(string(log[logged:])), "\n")
			return status, fault.New(CannotStart, "the daemon did not start: %s", strings.TrimSuffix(strings.TrimPrefix(lines[len(lines)-1], "bulkhead: "), ".")).
				Next("Its log is %s.", dir.Join(logFile))
		}
	}
	return status, err
}

func cannotStart(err error) error {
	return fault.New(CannotStart, "cannot start the daemon: %w", err).Next("Run `bulkhead serve` to see the agent work in the foreground.")
}

// spawn starts the supervisor, and keeps no copy of what it hands over. It
// returns the size of the log beforehand.
func spawn(orders Orders, web net.Listener) (logged int64, err error) {
	files := make([]*os.File, lockFD-socketFD+1)
	defer func() {
		for _, file := range files {
			_ = file.Close() // nothing was written, or the supervisor has it
		}
	}()
	if web != nil {
		defer web.Close()
		if files[httpFD-socketFD], err = web.(*net.TCPListener).File(); err != nil {
			return 0, err
		}
	}
	held, err := lock(orders.Dir.Join(lockFile))
	if err != nil {
		return 0, err
	}
	files[lockFD-socketFD] = held
	if files[0], err = bindSocket(orders.Dir); err != nil {
		return 0, err
	}
	log, logged, err := openLog(orders.Dir)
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
	_, err = held.WriteAt(fmt.Appendf(nil, "%-10d\n", supervisor.Process.Pid), 0)
	if err == nil {
		err = json.NewEncoder(stdin).Encode(orders)
	}
	return logged, errors.Join(err, stdin.Close(), supervisor.Process.Release())
}

func bindSocket(dir statedir.Dir) (*os.File, error) {
	if err := os.RemoveAll(dir.Join(socketFile)); err != nil {
		return nil, err
	}
	listener, err := atSocket(dir, func(at *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", at) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	return listener.File()
}

func openLog(dir statedir.Dir) (*os.File, int64, error) {
	path, size := dir.Join(logFile), int64(0)
	if info, err := os.Stat(path); err == nil && (info.Size() <= maxLog || os.Rename(path, path+".1") != nil) {
		size = info.Size()
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return log, size, err
}
