package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/bridge"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// A background forward runs for as long as its lease exists, which is an empty file named
// NAME/LOCAL-PORT. Removing the file stops it. This avoids storing a process id, which could
// belong to another program after a reboot.
const (
	leaseDir          = "forwards-1"
	leasePollInterval = 200 * time.Millisecond
	listening         = "listening"
)

func (a *app) leaseFolder(name string) (string, error) {
	data, err := a.dataDir()
	return filepath.Join(data, leaseDir, "@"+url.QueryEscape(name)), err
}

func leaseName(local, remote int) string { return fmt.Sprintf("%d-%d", local, remote) }

func isFree(port int) bool {
	listener, err := bridge.Listen(port)
	return err == nil && listener.Close() == nil
}

// detach starts a forward in the background, unless it runs already, and returns once it
// listens. The new process inherits none of hostctl's standard streams.
func (a *app) detach(ctx context.Context, route forwarding) error {
	dir, err := a.leaseFolder(route.Name)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, leaseName(route.Local, route.Remote))); err == nil && !isFree(route.Local) {
		return nil
	}
	listener, err := bridge.Listen(route.Local)
	if err != nil {
		return err
	}
	_ = listener.Close() // It was opened only to check that the port is free.
	path, err := self()
	if err != nil {
		return err
	}
	cmd := exec.Command(path, "listen", "--", route.Name, fmt.Sprintf("%d:%d", route.Local, route.Remote))
	cmd.Dir = filepath.Dir(path)
	program.Detach(cmd)
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	message, err := io.ReadAll(output)
	if string(message) == listening {
		return err
	}
	return fault.New(program.Failed, "the background forward ended (%w) and said %q", cmd.Wait(), message).
		Next("Run the command without --detach to see why.")
}

// listenCommand is the background process of `forward --detach`. It prints "listening" or an
// error, and then closes its standard output.
func (a *app) listenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "listen NAME LOCAL:PORT", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
			err := a.listen(ctx, host, args[0], args[1])
			if err != nil {
				fmt.Fprint(os.Stdout, err)
			}
			return err
		}),
	}
}

func (a *app) listen(ctx context.Context, host *workspace.Host, name, ports string) error {
	local, remote, err := parsePorts(ports)
	if err != nil {
		return err
	}
	listener, err := bridge.Listen(local)
	if err != nil {
		return err
	}
	defer listener.Close()
	dir, err := a.leaseFolder(name)
	if err != nil {
		return err
	}
	lease := filepath.Join(dir, leaseName(local, remote))
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(lease, nil, 0o600)); err != nil {
		return err
	}
	defer os.Remove(lease) //nolint:errcheck // Usually it has gone already.
	fmt.Fprint(os.Stdout, listening)
	if err := os.Stdout.Close(); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for _, err := os.Stat(lease); err == nil && ctx.Err() == nil; _, err = os.Stat(lease) {
			time.Sleep(leasePollInterval)
		}
	}()
	return (&tracker{host: host, args: []string{name}}).forward(ctx, listener, remote, io.Discard)
}

// stopForwards ends a workspace's background forwards, and returns their local
// ports once they are free.
func (a *app) stopForwards(ctx context.Context, name string) ([]int, error) {
	dir, err := a.leaseFolder(name)
	if err != nil {
		return nil, err
	}
	leases, _ := os.ReadDir(dir) // No folder means no forwards.
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	// The wait has a limit, because the port of a stale lease may now belong to another program.
	ctx, cancel := context.WithTimeout(ctx, 25*leasePollInterval)
	defer cancel()
	ports := []int{}
	for _, lease := range leases {
		if local, _, err := parsePorts(strings.Replace(lease.Name(), "-", ":", 1)); err == nil {
			for ports = append(ports, local); !isFree(local) && ctx.Err() == nil; {
				time.Sleep(leasePollInterval / 10)
			}
		}
	}
	return ports, nil
}
