package rig

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"bulkhead/internal/contract"
)

// Environment returns a scratch HOME and this process's PATH, so that none of
// the user's settings or state reaches a program. Append to it to add more.
func Environment(t testing.TB) []string {
	t.Helper()
	return []string{"HOME=" + shortTempDir(t), "PATH=" + os.Getenv("PATH")}
}

// shortTempDir is like t.TempDir, with a path short enough to hold a Unix socket.
func shortTempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "rig") //nolint:usetesting // t.TempDir puts the test's name in the path
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	return dir
}

// Command returns the agent with args, to run on this machine in dir, with an
// Environment and a state directory of its own.
func Command(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	if runtime.GOOS != "linux" {
		Lacks(t, "Linux, which the agent runs on")
	}
	cmd := exec.Command(Agent(t), args...)
	cmd.Dir = dir
	cmd.Env = append(Environment(t), "BULKHEAD_STATE_DIR="+shortTempDir(t))
	return cmd
}

// Local starts `bulkhead stdio` with flags on this machine, and connects to it.
func Local(t testing.TB, root string, flags ...string) *Session {
	t.Helper()
	return Stdio(t, Command(t, root, append([]string{"stdio", "--root", root}, flags...)...))
}

// Server is a running `bulkhead serve`.
type Server struct {
	contract.Access
	// Base is "http://127.0.0.1:PORT".
	Base string
	PID  int
}

// Serve starts `bulkhead serve` with flags on a free loopback port, and
// returns once it answers.
func Serve(t testing.TB, root string, flags ...string) Server {
	t.Helper()
	address, token := FreeAddress(t), rand.Text()
	cmd := Command(t, root, append([]string{"serve", "--root", root, "--listen", address}, flags...)...)
	cmd.Env = append(cmd.Env, "BULKHEAD_TOKEN="+token)
	Background(t, cmd)
	base := "http://" + address
	WaitHealthy(t, base)
	access := contract.NewAccess(base, token)
	if slices.Contains(flags, "--strict") { // Its dashboard has a key, which only the agent can tell.
		url := exec.Command(cmd.Path, "url", "--json")
		url.Env = cmd.Env
		access = JSON[contract.Access](t, Output(t, url))
	}
	return Server{access, base, cmd.Process.Pid}
}

// Background starts cmd in a process group of its own, which gets SIGTERM when
// the test ends. Streams that the caller has not taken are shown on failure.
func Background(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	log := logOnFailure(t, cmd)
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	Must(t, cmd.Start())
	t.Cleanup(func() {
		if cmd.ProcessState != nil {
			return // The test has reaped it, so its pid may now be another's.
		}
		group := -cmd.Process.Pid
		_ = syscall.Kill(group, syscall.SIGTERM)
		kill := time.AfterFunc(Patience, func() { _ = syscall.Kill(group, syscall.SIGKILL) })
		_ = cmd.Wait()
		if !kill.Stop() {
			t.Errorf("%s ignored SIGTERM", cmd)
		}
	})
}

// WaitHealthy returns once base's /health answers.
func WaitHealthy(t testing.TB, base string) {
	t.Helper()
	client := http.Client{Timeout: Patience}
	defer client.CloseIdleConnections()
	Wait(t, base+"/health", func() error {
		response, err := client.Get(base + "/health")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("status %s", response.Status)
		}
		return nil
	})
}
