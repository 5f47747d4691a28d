package protocol_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// daemon runs commands that share a state directory and a port.
type daemon struct {
	t           *testing.T
	root, state string
	env         []string
}

func newDaemon(t *testing.T, root string) daemon {
	// Longer than a Unix socket's address may be.
	state := filepath.Join(t.TempDir(), strings.Repeat("deep/", 25), "state")
	d := daemon{t, root, state, append(rig.Environment(t), "BULKHEAD_STATE_DIR="+state, "BULKHEAD_LISTEN="+rig.FreeAddress(t))}
	stop := exec.Command(rig.Agent(t), "stop")
	stop.Env = d.env
	t.Cleanup(func() {
		if out, err := stop.CombinedOutput(); err != nil {
			t.Errorf("stop: %v: %s", err, out)
		}
	})
	return d
}

func (d daemon) command(args ...string) *exec.Cmd {
	cmd := rig.Command(d.t, d.root, args...)
	cmd.Env = d.env
	return cmd
}

func (d daemon) run(args ...string) string { return rig.Output(d.t, d.command(args...)) }

func (d daemon) status() contract.Status {
	return rig.JSON[contract.Status](d.t, rig.Run(d.t, d.command("status", "--json")).Stdout)
}

func (d daemon) access(args ...string) contract.Access {
	return rig.JSON[contract.Access](d.t, d.run(append([]string{"url", "--json"}, args...)...))
}

func TestStartIsIdempotentAndStopEndsAll(t *testing.T) {
	d := newDaemon(t, t.TempDir())
	if got := rig.Run(t, d.command("status")); got.Code != contract.ExitNotRunning || !strings.Contains(got.Stdout, "bulkhead start") {
		t.Errorf("before the start: %s", got)
	}
	// The output is read to its end, so this returns only if the daemon holds no stream.
	started := d.run("start", "--shell")
	first, access := d.status(), d.access()
	if strings.Contains(started, access.Token) {
		t.Error("start printed the token")
	}
	rig.Contains(t, d.run("start"), "already running")
	if again := d.status(); again.PID != first.PID || !again.Shell {
		t.Errorf("a second start changed %+v to %+v", first, again)
	}

	rig.HTTP(t, access.MCP).OK(t, "shell_exec", rig.Args{"command": "echo $$ >pid; exec sleep 600", "background": true})
	job := pidIn(t, filepath.Join(d.root, "pid"))
	d.run("stop")
	if d.status().Running || alive(first.PID) || alive(job) {
		t.Error("something survived the stop")
	}
	d.run("start")
	if d.access() != access {
		t.Error("the URL changed")
	}
}

func TestClientsThatConnectAtOnceShareOneDaemon(t *testing.T) {
	d := newDaemon(t, t.TempDir())
	var clients sync.WaitGroup
	for range 6 {
		connect := d.command("connect")
		connect.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"set_mode","arguments":{"mode":"mcpPlan"}}}` + "\n")
		clients.Go(func() {
			if out, err := connect.CombinedOutput(); err != nil || !strings.Contains(string(out), "currentMode") {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	clients.Wait()
	rig.Contains(t, rig.SSE(t, d.access().SSE).OK(t, "get_mode", nil).Text, "mcpPlan")
	if log, _ := os.ReadFile(filepath.Join(d.state, "daemon.log")); strings.Count(string(log), "msg=serving") != 1 {
		t.Errorf("log: %s", log)
	}
}

func TestAKilledAgentComesBackInItsModeWithoutItsStrays(t *testing.T) {
	d := newDaemon(t, t.TempDir())
	d.run("start", "--shell")
	s := rig.HTTP(t, d.access().MCP)
	s.OK(t, "shell_exec", rig.Args{"command": "setsid sh -c 'echo $$ >pid; exec sleep 600'", "background": true})
	stray := pidIn(t, filepath.Join(d.root, "pid"))
	s.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		before := d.status().PID
		rig.Must(t, syscall.Kill(before, signal))
		rig.Until(t, "the agent to end", func() bool { return !alive(before) })
		if after := d.status(); !after.Running || after.Mode != "mcpPlan" || alive(stray) {
			t.Errorf("after %s: %+v, stray alive: %t", signal, after, alive(stray))
		}
	}
	rig.Contains(t, s.OK(t, "get_mode", nil).Text, "mcpPlan") // the same client, with no new handshake

	d.run("stop")
	d.run("start")
	if mode := d.status().Mode; mode != "mcpAct" {
		t.Errorf("after a clean stop the mode is %s", mode)
	}
}

func TestRotatingTheTokenRetiresTheOldURLAtOnce(t *testing.T) {
	d := newDaemon(t, t.TempDir())
	d.run("start")
	old := d.access()
	fresh := d.access("--rotate")
	rig.HTTP(t, fresh.MCP).OK(t, "get_mode", nil)
	if got := rig.Post(t, old.MCP, "{}"); got.Status != http.StatusBadRequest || !strings.Contains(got.Body, "bulkhead url") {
		t.Errorf("the old URL gives %d %s", got.Status, got.Body)
	}
	rig.Contains(t, d.run("url", "--base", "https://box.example/"), "claude mcp add --transport http bulkhead https://box.example/t/"+fresh.Token+"/mcp")
}

func TestADaemonThatCannotStartSaysWhyAndLeavesNothing(t *testing.T) {
	d := newDaemon(t, t.TempDir())
	for want, flag := range map[string]string{"absent": "--root=absent", `"nope"`: "--tools=nope"} {
		got := rig.Run(t, d.command("start", flag))
		rig.Contains(t, got.Stderr, "did not start", want)
		if got.Code != 1 || d.status().Running {
			t.Errorf("%s: %s", flag, got)
		}
	}
	d.run("start")
}

func TestConnectWorksWhenThePortIsTaken(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer taken.Close()
	d := newDaemon(t, t.TempDir())
	rig.Stdio(t, d.command("connect", "--listen", taken.Addr().String())).OK(t, "get_mode", nil)
	rig.Contains(t, d.status().ListenError, "address already in use")
	rig.Contains(t, rig.Run(t, d.command("url")).Stderr, "has no URL", "--listen")
}

func TestTheSocketNeedsTheToken(t *testing.T) {
	d := newDaemon(t, t.TempDir())
	d.run("start")
	t.Chdir(d.state)
	for _, hello := range []string{`{"token":"guess"}`, `{}`} {
		conn, err := net.Dial("unix", "daemon.sock")
		rig.Must(t, err)
		_, err = io.WriteString(conn, hello+"\n"+`{"jsonrpc":"2.0","id":1,"method":"ping"}`+"\n")
		answer, readErr := io.ReadAll(conn)
		if err := errors.Join(err, readErr, conn.Close()); err != nil || strings.Contains(string(answer), "jsonrpc") || !strings.Contains(string(answer), "the token is wrong") {
			t.Errorf("%s: %s, %v", hello, answer, err)
		}
	}
}

func TestConnectHandsOverTheSSHAgent(t *testing.T) {
	d := newDaemon(t, t.TempDir())
	d.run("start", "--shell")
	connect := d.command("connect")
	connect.Env = append(connect.Env, "SSH_AUTH_SOCK=/tmp/editor.sock", "UNRELATED=private")
	reply := rig.Stdio(t, connect).OK(t, "shell_exec", rig.Args{"command": `echo "[$SSH_AUTH_SOCK][$UNRELATED]"`})
	rig.Contains(t, reply.Text, "[/tmp/editor.sock][]")
}

func TestCancellingACallEndsItsCommandButNoJob(t *testing.T) {
	overEachTransport(t, func(t *testing.T, root string, s *rig.Session) {
		s.OK(t, "shell_exec", rig.Args{"command": "echo $$ >job; exec sleep 600", "background": true})
		ctx, cancel := context.WithCancel(t.Context())
		var call sync.WaitGroup
		call.Go(func() {
			if _, err := s.Try(ctx, "shell_exec", rig.Args{"command": "sleep 600 & echo $! >child; wait", "timeout": 300_000}); err == nil {
				t.Error("a cancelled call was answered")
			}
		})
		child, job := pidIn(t, filepath.Join(root, "child")), pidIn(t, filepath.Join(root, "job"))
		cancel()
		call.Wait()
		rig.Until(t, "the command to end", func() bool { return !alive(child) })
		if !alive(job) {
			t.Error("the background job ended too")
		}
	}, "--shell")
}

func TestConnectRefusesFlagsThatTheRunningDaemonLacks(t *testing.T) {
	d := newDaemon(t, t.TempDir())
	d.run("start", "--shell")
	rig.Stdio(t, d.command("connect", "--shell", "--root=.")).OK(t, "get_mode", nil)
	got := rig.Run(t, d.command("connect", "--read-only", "--root", t.TempDir()))
	if rig.Contains(t, got.Stderr, "--read-only", "--root", "bulkhead stop"); got.Code != 1 {
		t.Error(got)
	}
}

func TestOnlyPlanModeOutlastsTheSupervisor(t *testing.T) {
	for configured, chosen := range map[string]string{"mcpPlan": "mcpAct", "mcpAct": "mcpPlan"} {
		d := newDaemon(t, t.TempDir())
		d.run("start", "--mode", configured)
		rig.Stdio(t, d.command("connect")).OK(t, "set_mode", rig.Args{"mode": chosen})
		rig.Must(t, syscall.Kill(pidIn(t, filepath.Join(d.state, "daemon.lock")), syscall.SIGTERM))
		rig.Until(t, "the daemon to end", func() bool { return rig.Run(t, d.command("status")).Code == contract.ExitNotRunning })
		d.run("start", "--mode", configured)
		if mode := d.status().Mode; mode != "mcpPlan" {
			t.Errorf("configured as %s, it came back in %s", configured, mode)
		}
	}
}
