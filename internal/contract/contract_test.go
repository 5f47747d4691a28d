package contract_test

import (
	"os/exec"
	"strings"
	"testing"

	"bulkhead/internal/contract"
)

func TestAShellReadsEveryWordBackUnchanged(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", `$HOME "x" \ *`, "~", "=x", "#", "line\nbreak", "trailing\n", "`id`;é"}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s|' `+contract.ShellLine(words)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}

func TestEachClientGetsItsOwnForm(t *testing.T) {
	byURL := contract.Connection{Name: "box", URL: contract.NewAccess("http://localhost:1", "T").MCP}
	byStdio := contract.Connection{Name: "box", Command: []string{"/my bin/hostctl", "mcp"}}
	const command = `"command":"/mybin/hostctl","args":["mcp"]`
	for _, c := range []struct {
		client contract.Client
		to     contract.Connection
		want   string // without white space
	}{
		{contract.ClaudeCode, byURL, "claudemcpadd--transporthttpboxhttp://localhost:1/t/T/mcp"},
		{contract.ClaudeCode, byStdio, "claudemcpaddbox--'/mybin/hostctl'mcp"},
		{contract.Codex, byURL, "codexmcpaddbox--urlhttp://localhost:1/t/T/mcp"},
		{contract.Gemini, byURL, `{"mcpServers":{"box":{"httpUrl":"http://localhost:1/t/T/mcp"}}}`},
		{contract.Cursor, byURL, `{"mcpServers":{"box":{"url":"http://localhost:1/t/T/mcp"}}}`},
		{contract.VSCode, byStdio, `{"servers":{"box":{"type":"stdio",` + command + `}}}`},
		{contract.ClaudeDesktop, byStdio, `{"mcpServers":{"box":{` + command + `}}}`},
	} {
		snippet, err := c.client.Snippet(c.to)
		if got := strings.Join(strings.Fields(snippet.Text), ""); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v", c.client, got, err)
		}
	}
	for client, want := range map[contract.Client]string{contract.ClaudeDesktop: "only over stdio", "emacs": "claude-code, claude-desktop"} {
		if _, err := client.Snippet(byURL); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", client, err)
		}
	}
}

func TestAValueCannotAddALineToTheConfigFile(t *testing.T) {
	if _, err := contract.FormatConfig([]contract.ConfigLine{{Name: "BULKHEAD_ROOT", Value: "/w\nBULKHEAD_SHELL=true"}}); err == nil {
		t.Error("a line break was accepted")
	}
}

func TestALongServerNameIsCutAndStaysDistinct(t *testing.T) {
	if got := contract.ServerName("my.app"); got != "bulkhead-my-app" {
		t.Errorf("a short name became %q", got)
	}
	long := strings.Repeat("project-", 5)
	first, second := contract.ServerName(long+"a"), contract.ServerName(long+"b")
	if first == second || len(first) > contract.MaxServerName || !strings.HasPrefix(first, "bulkhead-project-") {
		t.Errorf("got %q and %q", first, second)
	}
}
