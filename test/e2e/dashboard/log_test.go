package dashboard

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// agent runs the binary's commands on one state directory.
type agent struct {
	t           *testing.T
	root, state string
	env         []string
}

func newAgent(t *testing.T, root string, env ...string) agent {
	t.Helper()
	a := agent{t: t, root: root, env: append(rig.Command(t, root).Env, env...)}
	for _, variable := range a.env {
		if dir, ok := strings.CutPrefix(variable, "BULKHEAD_STATE_DIR="); ok {
			a.state = dir
		}
	}
	return a
}

func (a agent) command(args ...string) *exec.Cmd {
	cmd := exec.Command(rig.Agent(a.t), args...)
	cmd.Dir, cmd.Env = a.root, a.env
	return cmd
}

func (a agent) run(args ...string) string {
	a.t.Helper()
	return rig.Output(a.t, a.command(args...))
}

// callUnknown calls a tool that does not exist, which MCP makes a protocol error.
func callUnknown(t *testing.T, model *rig.Session, tool string, args rig.Args) {
	t.Helper()
	if _, err := model.Try(t.Context(), tool, args); err == nil || !strings.Contains(err.Error(), "UNKNOWN_TOOL") {
		t.Fatalf("calling %q gave %v", tool, err)
	}
}

type entry struct {
	V                                            int
	Time                                         time.Time
	Client, Transport, Tool, Outcome, Checkpoint string
	Arguments                                    json.RawMessage
	DurationMs                                   float64
}

func TestEveryCallIsLoggedWithNoContentAndNoCredential(t *testing.T) {
	a := newAgent(t, t.TempDir(), "BULKHEAD_SHELL=true", "BULKHEAD_LISTEN="+rig.FreeAddress(t))
	t.Cleanup(func() { a.run("stop") })
	a.run("start")
	access := rig.JSON[contract.Access](t, a.run("url", "--json"))

	rig.HTTP(t, access.MCP).OK(t, "write_file", rig.Args{"path": "a.txt", "content": "private words"})
	rig.SSE(t, access.SSE).Refused(t, "edit_file", edit("a.txt", "private sentences", "private"))
	rig.Stdio(t, a.command("connect")).OK(t, "shell_exec", rig.Args{"command": "echo https://me:private@example.com " + access.Token + " >b.txt; exit 3", "timeout": 60_000})
	rig.Post(t, access.Dashboard+"api/write_file", `{"path":"a.txt","contents":"private words"}`)
	rig.Post(t, access.Dashboard+"dashboard/call", `{"tool":"set_mode","arguments":{"mode":"mcpPlan"}}`)
	callUnknown(t, rig.Stdio(t, a.command("stdio")), "no_such_tool", rig.Args{})

	var got []string
	for line := range strings.Lines(a.run("log", "--json")) {
		e := rig.JSON[entry](t, line)
		if e.V != 1 || time.Since(e.Time).Abs() > time.Hour || e.Tool == "shell_exec" && e.DurationMs <= 0 {
			t.Errorf("logged %s", line)
		}
		client, _, _ := strings.Cut(e.Client, "/")
		got = append(got, strings.Join([]string{client, e.Transport, e.Tool, e.Outcome, e.Checkpoint, string(e.Arguments)}, "|"))
	}
	want := `bulkhead-test|http|write_file|ok|1|{"content":{"bytes":13},"path":"a.txt"}
bulkhead-test|sse|edit_file|NO_MATCH||{"edits":[{"newText":{"bytes":7},"oldText":{"bytes":17}}],"path":"a.txt"}
bulkhead-test|connect|shell_exec|ok|2|{"command":"echo https://***@example.com *** >b.txt; exit 3","timeout":60000}
Go-http-client|rest|write_file|INVALID_ARGUMENT||{"path":"a.txt","contents":{"bytes":13}}
|dashboard|set_mode|ok||{"mode":"mcpPlan"}
bulkhead-test|stdio|no_such_tool|UNKNOWN_TOOL||{}`
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("logged:\n%s\nwant:\n%s", got, want)
	}
	rig.Contains(t, a.run("log"), "exit 3 ", "checkpoint 2", "bulkhead-test/sse")
	if last := a.run("log", "-n", "1"); strings.Contains(last, "\n") || !strings.Contains(last, "no_such_tool") {
		t.Errorf("the last entry is %q", last)
	}

	if all := a.run("log", "--json"); strings.Contains(all, "private") {
		t.Errorf("a failure's message or an output is in the log:\n%s", all)
	}

	a.run("undo")
	rig.Contains(t, a.run("log", "-n", "1"), "restore_checkpoint", "terminal", "checkpoint 3")
}

func TestTheLogIsInertInATerminalAndOutlivesATornLine(t *testing.T) {
	const name = "a\x1b[2J\u009b\r\n\u202e"
	a := newAgent(t, t.TempDir())
	rig.Contains(t, rig.Run(t, a.command("log")).Stderr, "Nothing has been logged")
	a.run("url") // makes the state directory
	rig.Must(t, os.WriteFile(filepath.Join(a.state, "audit.jsonl"), []byte(`{"v":1,"ti`), 0o600))
	callUnknown(t, rig.Stdio(t, a.command("stdio")), name, rig.Args{"path": name})

	for _, args := range [][]string{{"log"}, {"log", "--json"}} {
		result := rig.Run(t, a.command(args...))
		line := strings.TrimSuffix(result.Stdout, "\n")
		if result.Code != 0 || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("%v gave %q", args, result)
		}
		rig.Contains(t, line, `\u001b[2J\u009b`)
		rig.Contains(t, result.Stderr, "torn")
	}
	if tool := rig.JSON[entry](t, rig.Run(t, a.command("log", "--json")).Stdout).Tool; tool != name {
		t.Errorf("the JSON decodes to %q", tool)
	}
}

func TestFollowingPrintsNewCallsAndEndsWithItsReader(t *testing.T) {
	a := newAgent(t, t.TempDir())
	follow := a.command("log", "-f")
	out, err := follow.StdoutPipe()
	rig.Must(t, err)
	rig.Background(t, follow)
	stuck := time.AfterFunc(2*rig.Patience, func() { _ = follow.Process.Kill() })
	defer stuck.Stop()

	model, lines := rig.Stdio(t, a.command("stdio")), bufio.NewScanner(out)
	for _, tool := range []string{"get_mode", "list_allowed_directories"} {
		model.OK(t, tool, nil)
		lines.Scan()
		rig.Contains(t, lines.Text(), tool)
	}
	_ = out.Close()
	if err := follow.Wait(); err != nil {
		t.Errorf("with nobody reading, it ended with %v", err)
	}
}
