package coding_test

import (
	"net/http"
	"os/exec"
	"slices"
	"testing"

	"bulkhead/test/rig"
)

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

func post(t *testing.T, url, body string, header http.Header) rig.Response {
	t.Helper()
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	return rig.Send(t, http.MethodPost, url, body, header)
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
				opened := post(t, server.MCP+query, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`, header)
				header.Set("Mcp-Session-Id", opened.Header.Get("Mcp-Session-Id"))
			}
			list := post(t, server.MCP+query, `{"jsonrpc":"2.0","id":2,"method":"tools/list","params":`+params+`}`, header)
			rig.Contains(t, list.Body, `"name":"`+want+`"`)
		}
	}
	unknown := post(t, server.MCP+"?tools=all", "{}", http.Header{})
	if rig.Contains(t, unknown.Body, "Ask for coding or default"); unknown.Status != http.StatusBadRequest {
		t.Errorf("an unknown set gets the status %d", unknown.Status)
	}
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

	access := rig.JSON[struct{ MCP string }](t, rig.Output(t, bulkhead("url", "--tools=coding", "--json")))
	expectTools(t, rig.HTTP(t, access.MCP), fileTools+shellTools+undoTools)
}
