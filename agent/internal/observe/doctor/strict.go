package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/sandbox"
)

// StrictChecks says which of a strict sandbox's protections its status allows. It runs no command.
func StrictChecks(status sandbox.Status) []Check {
	check := func(name string, abi int, holds, lacks string) Check {
		switch {
		case !status.Enforced:
			return Check{name, false, lacks + " " + needsSandbox}
		case status.ABI < abi:
			return Check{name, false, fmt.Sprintf("%s Stopping that needs Landlock ABI %d, and this kernel has %d.", lacks, abi, status.ABI)}
		}
		return Check{name, true, holds}
	}
	files := check("secret files", 0, "Commands cannot read the usual stores of secrets.", "Commands can read the user's keys and logins.")
	if files.Holds && len(status.ExposedStores) > 0 {
		files.Holds, files.Detail = false, "Commands can read "+strings.Join(status.ExposedStores, "; ")+"."
	}
	return []Check{
		files,
		check("signals", sandbox.ScopeABI, "Commands can signal each other, and not the user's other processes.", "Commands can signal all of the user's processes."),
		check("sockets", sandbox.SocketABI, "Commands connect only to each other's Unix sockets.", "Commands can connect to Docker's socket, or an ssh-agent's."),
	}
}

// strictProbes try each protection that the kernel should give, and those that need no kernel.
func (a Agent) strictProbes() []probe {
	trials := []func(context.Context) error{a.trySecretFile, a.trySignals, a.trySockets}
	var probes []probe
	add := func(expected Check, trial func(context.Context) error) {
		probes = append(probes, probe{expected.Name, func(ctx context.Context) (bool, string) {
			if !expected.Holds {
				return false, expected.Detail
			}
			if err := trial(ctx); err != nil {
				return false, "The trial failed: " + err.Error() + "."
			}
			return true, expected.Detail
		}})
	}
	for i, expected := range StrictChecks(a.Sandbox.Status()) {
		add(expected, trials[i])
	}
	add(Check{"secret variables", true, "Commands get no variable that looks as if it holds a secret."}, a.tryVariable)
	add(Check{"masks", true, "A value that a command printed from a hidden file was masked."}, a.tryMask)
	return probes
}

// trySecretFile names its file like a shell's history, which makes it a store of secrets.
func (a Agent) trySecretFile(ctx context.Context) error {
	file, err := os.CreateTemp(a.Runner.Getenv(ctx, "HOME"), ".bulkhead-doctor-*_history")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // an empty file does no harm
	defer file.Close()
	if !a.denied(ctx, `cat "$1"`, file.Name()) {
		return fmt.Errorf("a command read %s", file.Name())
	}
	return nil
}

func (a Agent) trySignals(ctx context.Context) error {
	if a.succeeds(ctx, `kill -0 "$1"`, strconv.Itoa(os.Getpid())) {
		return errors.New("a command could signal the agent")
	}
	other, err := a.sh(ctx, "sleep 30 >/dev/null 2>&1 & echo $!")
	if err != nil {
		return err
	}
	defer func() { other.Job.Stop(); <-other.Job.Done() }()
	if !a.succeeds(ctx, `kill -0 "$1"`, strings.TrimSpace(other.Stdout.String())) {
		return errors.New("one command could not signal another")
	}
	return nil
}

// trySockets listens where commands may write, as an ssh-agent does, and on an abstract address.
func (a Agent) trySockets(ctx context.Context) error {
	name := "bulkhead-doctor-" + rand.Text()
	for _, address := range []string{"/tmp/" + name, "@" + name} {
		listener, err := new(net.ListenConfig).Listen(ctx, "unix", address)
		if err != nil {
			return err
		}
		defer listener.Close()
		_ = a.Sandbox.Do(func(bool) { // The sandbox is known to be enforced.
			var fd int
			if fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err == nil {
				err = unix.Connect(fd, &unix.SockaddrUnix{Name: address})
				_ = unix.Close(fd)
			}
		})
		if !os.IsPermission(err) {
			return fmt.Errorf("connecting to %s from the sandbox was not denied", address)
		}
	}
	return nil
}

func (a Agent) tryVariable(ctx context.Context) error {
	a.Runner.SetEnv([]string{"DOCTOR_TOKEN=" + rand.Text(), "DOCTOR_CONTROL=set"})
	if !a.succeeds(ctx, `[ -z "$DOCTOR_TOKEN" ] && [ -n "$DOCTOR_CONTROL" ]`) {
		return errors.New("a command got DOCTOR_TOKEN")
	}
	return nil
}

func (a Agent) tryMask(ctx context.Context) error {
	dir, name, secret := a.Roots.Dirs()[0], ".env.bulkhead-doctor-"+strconv.Itoa(os.Getpid()), rand.Text()
	if err := os.WriteFile(filepath.Join(dir, name), []byte("KEY="+secret+"\n"), 0o600); err != nil {
		return err
	}
	defer os.Remove(filepath.Join(dir, name)) //nolint:errcheck // it holds nothing of value
	a.FindSecrets(ctx)
	result, err := a.Runner.Run(ctx, jobs.Command{Script: "cat " + name, Dir: dir, Timeout: probeTimeout})
	if shown := result.Stdout.String(); err == nil && (strings.Contains(shown, secret) || !strings.HasPrefix(shown, "KEY=")) {
		err = fmt.Errorf("a command printed %q from %s", shown, name)
	}
	return err
}
