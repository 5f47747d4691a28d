// Package rig gives end-to-end tests and benchmarks the real things that they
// drive: the static binaries, containers, an MCP client and outside tools.
//
// Whatever is slow to make is kept in the user's cache directory, under a lock
// that holds across test processes. Whatever a test starts ends with that test.
// No image is ever pulled. A missing prerequisite skips the test by name,
// except with CI=true, where it is installed or the test fails.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Patience is the timeout of every wait. It is long because tests share loaded machines, and
// only a failing test waits that long.
const Patience = 2 * time.Minute

// Repository returns the top of the checkout.
func Repository(t testing.TB) string {
	t.Helper()
	return filepath.Dir(Output(t, exec.Command("go", "env", "GOMOD")))
}

// Wait returns once check returns nil, and otherwise fails with its last error.
func Wait(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Until is Wait for a condition that has no error to show.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Wait(t, what, func() error {
		if !holds() {
			return errors.New("it did not happen")
		}
		return nil
	})
}

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
}

// Run runs cmd to its end. Any exit code is a result; failing to start is fatal.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			t.Fatalf("%s: %v", cmd, err)
		}
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output runs cmd, which must succeed, and returns its trimmed standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	result := Run(t, cmd)
	if result.Code != 0 {
		t.Fatalf("%s: %s", cmd, result)
	}
	return strings.TrimSpace(result.Stdout)
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// withTimeout returns a context for one step of a test.
func withTimeout(t testing.TB) (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.Context(), Patience)
}
