// Package protocol_test drives the built agent over each transport.
package protocol_test

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"bulkhead/test/rig"
)

// overEachTransport runs a test against a fresh agent on each transport.
func overEachTransport(t *testing.T, test func(t *testing.T, root string, s *rig.Session), flags ...string) {
	for name, connect := range map[string]func(*testing.T, string) *rig.Session{
		"stdio": func(t *testing.T, root string) *rig.Session { return rig.Local(t, root, flags...) },
		"http":  func(t *testing.T, root string) *rig.Session { return rig.HTTP(t, rig.Serve(t, root, flags...).MCP) },
		"sse":   func(t *testing.T, root string) *rig.Session { return rig.SSE(t, rig.Serve(t, root, flags...).SSE) },
		"connect": func(t *testing.T, root string) *rig.Session {
			return rig.Stdio(t, newDaemon(t, root).command(append([]string{"connect"}, flags...)...))
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := rig.Tree(t, map[string]string{"src/main.go": "package main\n"})
			test(t, root, connect(t, root))
		})
	}
}

func TestAClientReadsWritesAndSearches(t *testing.T) {
	overEachTransport(t, func(t *testing.T, root string, s *rig.Session) {
		instructions := s.InitializeResult().Instructions
		rig.Contains(t, instructions, root)
		if len(instructions) >= 2048 {
			t.Errorf("the instructions take %d bytes", len(instructions))
		}
		s.OK(t, "write_file", rig.Args{"path": "docs/naïve notes.md", "content": "héllo <b>\n"})
		rig.Contains(t, s.OK(t, "read_multiple_files", rig.Args{"paths": []string{"docs/naïve notes.md", "src/main.go"}}).Text, "héllo <b>", "package main")
		rig.Contains(t, s.OK(t, "search_files", rig.Args{"path": ".", "pattern": "**/*.go"}).Text, "src/main.go")
		rig.Contains(t, s.OK(t, "directory_tree", rig.Args{"path": ".", "depth": "1"}).Text, `"name":"main.go"`)
		rig.Contains(t, s.OK(t, "shell_exec", rig.Args{"command": "cat src/main.go"}).Text, `"stdout":"package main\n"`)
	}, "--shell")
}

func TestBadCallsAreExplainedAndTheServerGoesOn(t *testing.T) {
	overEachTransport(t, func(t *testing.T, root string, s *rig.Session) {
		s.Refused(t, "write_file", rig.Args{"path": "../outside", "content": ""}, "OUTSIDE_ROOTS")
		s.Refused(t, "write_file", rig.Args{"path": "a", "contents": ""}, "INVALID_ARGUMENT", "content (required)")
		s.Refused(t, "shell_exec", rig.Args{"command": "true"}, "--shell")

		rig.Contains(t, s.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"}).Text, `{"previousMode":"mcpAct","currentMode":"mcpPlan"}`)
		s.Refused(t, "write_file", rig.Args{"path": "a", "content": ""}, "PLAN_MODE", "set_mode")
		rig.Contains(t, s.OK(t, "get_mode", nil).Text, `{"mode":"mcpPlan"}`)
		if entries, _ := os.ReadDir(root); len(entries) != 1 {
			t.Errorf("refused calls left %v", entries)
		}
	})
}

func TestATenMiBWriteArrivesWhole(t *testing.T) {
	content := strings.Repeat("0123456789abcd\"\n", 10<<20/16)
	overEachTransport(t, func(t *testing.T, root string, s *rig.Session) {
		s.OK(t, "write_file", rig.Args{"path": "big.txt", "content": content})
		if stored, err := os.ReadFile(filepath.Join(root, "big.txt")); err != nil || string(stored) != content {
			t.Errorf("stored %d bytes, %v", len(stored), err)
		}
	})
}

// pidIn waits for a command to write its pid to a file.
func pidIn(t *testing.T, path string) (pid int) {
	t.Helper()
	rig.Wait(t, "a pid in "+path, func() error {
		text, err := os.ReadFile(path)
		if err == nil {
			pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
		}
		return err
	})
	return pid
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func TestAPortInUseIsOneLineWithTheFix(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer taken.Close()
	for _, command := range []string{"serve", "start"} {
		got := rig.Run(t, rig.Command(t, t.TempDir(), command, "--listen", taken.Addr().String()))
		rig.Contains(t, got.Stderr, "address already in use", "--listen")
		if got.Code != 1 || strings.Count(got.Stderr, "\n") != 1 {
			t.Errorf("%s: %s", command, got)
		}
	}
}

func TestServeKeepsTheTokenOutOfItsLog(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	rig.Must(t, err)
	defer log.Close()
	address := rig.FreeAddress(t)
	serve := rig.Command(t, t.TempDir(), "serve", "--listen", address, "--log-level=debug")
	serve.Env, serve.Stdout, serve.Stderr = append(serve.Env, "BULKHEAD_TOKEN=open-sesame"), log, log
	rig.Background(t, serve)
	rig.WaitHealthy(t, "http://"+address)
	rig.HTTP(t, "http://"+address+"/t/open-sesame/mcp").OK(t, "get_mode", nil)
	rig.SSE(t, "http://"+address+"/t/open-sesame/sse").OK(t, "get_mode", nil)

	logged, err := os.ReadFile(log.Name())
	if err != nil || !strings.Contains(string(logged), "get_mode") || strings.Contains(string(logged), "sesame") {
		t.Errorf("log: %s, %v", logged, err)
	}
}
