// Package coding_test drives the coding set of tools on the real binary.
package coding_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

const (
	fileTools   = "file_edit file_read file_write glob grep "
	undoTools   = " list_checkpoints restore_checkpoint"
	shellTools  = "job_input job_output job_stop shell"
	noShellRest = "delete_multiple_files git_add git_checkout_branch git_clone git_commit git_diff git_log git_pull git_push git_status move_file"
)

func coding(t *testing.T, root string, flags ...string) *rig.Session {
	t.Helper()
	return rig.Local(t, root, append([]string{"--tools=coding"}, flags...)...)
}

func toolNames(t *testing.T, s *rig.Session) []string {
	t.Helper()
	list, err := s.ListTools(t.Context(), nil)
	rig.Must(t, err)
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func expectTools(t *testing.T, s *rig.Session, want string) {
	t.Helper()
	if got := toolNames(t, s); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		t.Errorf("the tools are %v, and should be %s", got, want)
	}
}

func expectDefaultTools(t *testing.T, s *rig.Session) {
	t.Helper()
	if got := toolNames(t, s); !slices.Contains(got, "read_multiple_files") || slices.Contains(got, "file_read") {
		t.Errorf("a connection that asked for no set got %v", got)
	}
}

func TestTheListIsShort(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"--shell":                fileTools + shellTools + undoTools,
		"--shell --mode=mcpPlan": fileTools + shellTools + undoTools + " set_mode",
		"--shell --read-only":    fileTools + noShellRest + undoTools,
		"--mode=mcpPlan":         fileTools + noShellRest + undoTools + " set_mode",
		"--checkpoints=false":    fileTools + noShellRest,
		"":                       fileTools + noShellRest + undoTools,
	} {
		root := t.TempDir()
		expectTools(t, coding(t, root, strings.Fields(flags)...), want)

		cmd := rig.Command(t, root, append([]string{"stdio", "--tools=coding"}, strings.Fields(flags)...)...)
		cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		size := len(rig.Output(t, cmd))
		if t.Logf("with %q, tools/list has %d bytes", flags, size); size > 7000 {
			t.Error("that is over 7 KB")
		}
	}
}

func TestOneHTTPServerServesBothSets(t *testing.T) {
	t.Parallel()
	server := rig.Serve(t, rig.Tree(t, map[string]string{"a.txt": "one\n"}), "--shell")
	for _, transport := range []struct {
		url     string
		connect func(testing.TB, string) *rig.Session
	}{{server.MCP, rig.HTTP}, {server.SSE, rig.SSE}} {
		plain, lean := transport.connect(t, transport.url), transport.connect(t, transport.url+"?tools=coding")
		expectDefaultTools(t, plain)
		expectTools(t, lean, fileTools+shellTools+undoTools)
		lean.Refused(t, "file_read", rig.Args{"file_path": "absent"}, "glob finds")
		plain.Refused(t, "get_file_info", rig.Args{"path": "absent"}, "search_files finds")

		// The mode belongs to the server, and not to a set.
		plain.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"})
		lean.Refused(t, "file_write", rig.Args{"file_path": "b", "content": ""}, "PLAN_MODE", "dashboard")
		plain.OK(t, "set_mode", rig.Args{"mode": "mcpAct"})
	}
}

// post returns the response's session id, and its status and body.
func post(t *testing.T, url, body string, header http.Header) (session, reply string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	rig.Must(t, err)
	req.Header = header.Clone()
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	response, err := http.DefaultClient.Do(req)
	rig.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	return response.Header.Get("Mcp-Session-Id"), response.Status + " " + string(text)
}

func TestEveryRevisionCanAskForTheSet(t *testing.T) {
	t.Parallel()
	server := rig.Serve(t, t.TempDir())
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		for query, want := range map[string]string{"?tools=coding": "file_read", "?tools=default": "read_multiple_files", "": "read_multiple_files"} {
			header, params := http.Header{"Mcp-Protocol-Version": {revision}}, "{}"
			if revision == "2026-07-28" {
				header.Set("Mcp-Method", "tools/list")
				params = `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}`
			} else {
				session, _ := post(t, server.MCP+query, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`, header)
				header.Set("Mcp-Session-Id", session)
			}
			_, list := post(t, server.MCP+query, `{"jsonrpc":"2.0","id":2,"method":"tools/list","params":`+params+`}`, header)
			rig.Contains(t, list, `"name":"`+want+`"`)
		}
	}
	_, text := post(t, server.MCP+"?tools=all", "{}", http.Header{})
	rig.Contains(t, text, "400", "Ask for coding or default")
}

// daemonIn returns a function that makes commands which share one daemon, and stops it at the end.
func daemonIn(t *testing.T, root string, variables ...string) func(args ...string) *exec.Cmd {
	env := slices.Concat(rig.Command(t, root).Env, []string{"BULKHEAD_LISTEN=" + rig.FreeAddress(t)}, variables)
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(rig.Agent(t), args...)
		cmd.Dir, cmd.Env = root, env
		return cmd
	}
	t.Cleanup(func() { rig.Output(t, command("stop")) })
	return command
}

func TestOneDaemonServesBothSets(t *testing.T) {
	t.Parallel()
	bulkhead := daemonIn(t, t.TempDir())
	expectTools(t, rig.Stdio(t, bulkhead("connect", "--shell", "--tools", "coding")), fileTools+shellTools+undoTools)
	expectDefaultTools(t, rig.Stdio(t, bulkhead("connect")))

	var access struct{ MCP string }
	rig.Must(t, json.Unmarshal([]byte(rig.Output(t, bulkhead("url", "--tools=coding", "--json"))), &access))
	expectTools(t, rig.HTTP(t, access.MCP), fileTools+shellTools+undoTools)
}

func TestTheOperatorCanListTheSet(t *testing.T) {
	t.Parallel()
	s := rig.HTTP(t, rig.Serve(t, t.TempDir(), "--tools=coding").MCP)
	expectTools(t, s, fileTools+noShellRest+undoTools)
	s.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"}) // The dashboard needs this, though it is not listed.
}

func TestAConnectionCannotLiftTheOperatorsList(t *testing.T) {
	t.Parallel()
	outside := rig.Tree(t, map[string]string{"note.txt": "text\n"})
	bulkhead := daemonIn(t, t.TempDir(), "BULKHEAD_TOOLS=read_multiple_files,grep,git_status", "BULKHEAD_SHELL=true")
	for _, command := range []string{"stdio", "connect"} {
		s := rig.Stdio(t, bulkhead(command, "--tools=coding"))
		expectTools(t, s, "file_read grep git_status")
		for _, tool := range []string{"file_write", "file_edit", "glob", "write_file", "shell", "shell_exec"} {
			s.Refused(t, tool, nil, "TOOL_DISABLED")
		}
		// No command may run, so reads keep to the roots. The advice names no tool that is off.
		s.Refused(t, "file_read", rig.Args{"file_path": outside + "/note.txt"}, "OUTSIDE_ROOTS")
		s.Refused(t, "file_read", rig.Args{"file_path": "absent"}, "a search finds")
		expectTools(t, rig.Stdio(t, bulkhead(command)), "read_multiple_files grep git_status")
	}
}

func TestAllowingShellExecAllowsTheShell(t *testing.T) {
	t.Parallel()
	bulkhead := daemonIn(t, t.TempDir(), "BULKHEAD_TOOLS=shell_exec,edit_file,git_push")
	s := rig.Stdio(t, bulkhead("stdio", "--shell", "--tools=coding"))
	expectTools(t, s, "shell file_edit")
	rig.Contains(t, s.OK(t, "shell", rig.Args{"command": "echo $((6 * 7))", "description": "Multiply", "pace": false}).Text, "42")
}

func TestTheOperatorsRulesHoldUnderTheNewNames(t *testing.T) {
	t.Parallel()
	root := rig.Tree(t, map[string]string{"a.txt": "word\n", "b.md": "word\n", "secret.txt": "word\n", "fixed.txt": "word\n"})
	change := func(s *rig.Session, path, code string) {
		t.Helper()
		s.Refused(t, "file_write", rig.Args{"file_path": path, "content": "x"}, code)
		s.Refused(t, "file_edit", rig.Args{"file_path": path, "old_string": "word", "new_string": "x"}, code)
	}
	change(coding(t, root, "--read-only"), "a.txt", "READ_ONLY")
	planning := coding(t, root, "--shell", "--mode=mcpPlan")
	change(planning, "a.txt", "call set_mode")
	planning.Refused(t, "shell", rig.Args{"command": "true"}, "PLAN_MODE")
	coding(t, root).Refused(t, "shell", rig.Args{"command": "true"}, "TOOL_DISABLED", "--shell")

	s := coding(t, root, "--shell", "--hide=secret.*", "--protect=fixed.txt", "--allowed-extensions=txt")
	change(s, "fixed.txt", "PROTECTED")
	for path, code := range map[string]string{"secret.txt": "HIDDEN", "b.md": "EXTENSION_NOT_ALLOWED"} {
		change(s, path, code)
		s.Refused(t, "file_read", rig.Args{"file_path": path}, code)
		s.Refused(t, "grep", rig.Args{"pattern": "word", "path": path}, code)
	}
	expect(t, s, "grep", rig.Args{"pattern": "word"}, "a.txt:1:word\nfixed.txt:1:word")
	expect(t, s, "glob", rig.Args{"pattern": "*.txt"}, "a.txt\nfixed.txt")
}

func TestAdviceNamesOnlyListedTools(t *testing.T) {
	t.Parallel()
	root := rig.Tree(t, map[string]string{"dir/a.txt": "one\none\n", "mac.txt": "a\rb\r", "latin.txt": "caf\xe9\n", "dos.txt": "a\r\n", ".git/HEAD": ""})
	everyTool := toolNames(t, rig.Local(t, root, "--shell", "--tools=all"))
	for _, flags := range [][]string{{"--shell"}, nil} {
		s := coding(t, root, append(flags, "--memory-budget=16m")...)
		said := s.InitializeResult().Instructions
		for _, call := range []struct {
			tool string
			args rig.Args
		}{
			{"file_read", rig.Args{"file_path": "absent"}},
			{"file_read", rig.Args{"file_path": "dir"}},
			{"file_read", rig.Args{"file_path": `C:\a`}},
			{"file_read", rig.Args{"file_path": "mac.txt"}},
			{"file_read", rig.Args{"file_path": "latin.txt"}},
			{"grep", rig.Args{"pattern": "a"}},
			{"file_write", rig.Args{"file_path": "new/", "content": ""}},
			{"file_write", rig.Args{"file_path": "dos.txt", "content": "a\n"}},
			{"file_write", rig.Args{"file_path": "latin.txt", "content": "\uFFFD"}},
			{"file_write", rig.Args{"file_path": ".git/HEAD", "content": ""}},
			{"file_edit", rig.Args{"file_path": "dir/a.txt", "old_string": "", "new_string": "x"}},
			{"file_edit", rig.Args{"file_path": "dir/a.txt", "old_string": "one", "new_string": "x"}},
			{"file_edit", rig.Args{"file_path": "dir/a.txt", "old_string": "one \none", "new_string": "x"}},
			{"job_output", rig.Args{"jobId": "none"}},
		} {
			said += "\n" + s.Call(t, call.tool, call.args).String()
		}
		t.Log(said)
		listed := toolNames(t, s)
		for _, name := range append(everyTool, "oldText", "newText", "replaceAll", "background", root+"/") {
			isWord := name == "read" || name == "write" || name == "move" || name == "shell" || name == "job_output"
			if !isWord && !slices.Contains(listed, name) && strings.Contains(said, name) {
				t.Errorf("with %v, the model is told of %s", flags, name)
			}
		}
	}
}
