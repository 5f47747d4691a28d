package clients_test

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

func TestClaudeCodeConnectsOverEachTransport(t *testing.T) {
	b := newBox(t, claude)
	printed := b.Sh(t, "bulkhead url")
	b.Sh(t, lineWith(t, printed, "claude mcp add"))
	b.Sh(t, "claude mcp add --transport sse events "+b.SSE+" && claude mcp add bridge -- bulkhead connect")
	b.Sh(t, "claude mcp add --transport http stale "+strings.Replace(b.MCP, b.Token, "old", 1))

	list := b.Sh(t, "claude mcp list") // exits 0 whatever it finds
	for _, name := range []string{"bulkhead:", "events:", "bridge:"} {
		rig.Contains(t, lineWith(t, list, name), "Connected")
	}
	rig.Contains(t, lineWith(t, list, "stale:"), "Failed", "bulkhead url")
}

// runaway takes memory without end.
const runaway = "tail /dev/zero"

func TestClaudeCodeEditsAFileAndLearnsWhyACommandWasStopped(t *testing.T) {
	b := newBox(t, claude, "--shell", "--memory-budget=128m")
	b.Sh(t, "echo 'hello world' >greeting.txt; bulkhead url --client claude-code | sh")
	b.serve(t, "9000", contract.ShellLine([]string{"model", "127.0.0.1:9000", `[
		{"name": "mcp__bulkhead__edit_file", "input": {"path": "greeting.txt", "edits": [{"oldText": "world", "newText": "bulkhead"}]}},
		{"name": "mcp__bulkhead__shell_exec", "input": {"command": "` + runaway + `", "timeout": 60000}}]`}))

	seen := b.Sh(t, "claude -p 'Go on.' --allowedTools mcp__bulkhead </dev/null")
	rig.Contains(t, seen, "+hello bulkhead", "memory_guard", "tail", "128.0")
	rig.Contains(t, b.Sh(t, "cat greeting.txt"), "hello bulkhead")
}

func TestClaudeCodesOwnShellIsGuarded(t *testing.T) {
	b := newBox(t, claude)
	b.serve(t, "9000", contract.ShellLine([]string{"model", "127.0.0.1:9000", `[
		{"name": "Bash", "input": {"command": "echo the-$((6 * 7))"}},
		{"name": "Bash", "input": {"command": "` + runaway + `"}}]`}))

	seen := b.Sh(t, "CLAUDE_CODE_SHELL_PREFIX=/opt/bin/bulkhead-shell BULKHEAD_MEMORY_BUDGET=128m claude -p 'Go on.' --allowedTools Bash </dev/null")
	rig.Contains(t, seen, "the-42", "memory guard", "128.0")
}

func TestCodexListsTheTools(t *testing.T) {
	b := newBox(t, codex)
	b.Sh(t, "bulkhead url --client codex | sh")

	server := b.Command("codex", "app-server")
	requests, err := server.StdinPipe()
	rig.Must(t, err)
	defer requests.Close()
	output, err := server.StdoutPipe()
	rig.Must(t, err)
	rig.Background(t, server)
	replies := bufio.NewReader(output)
	ask := func(id int, method, params string) string {
		fmt.Fprintf(requests, `{"id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
		for {
			line, err := replies.ReadString('\n')
			rig.Must(t, err)
			if strings.Contains(line, fmt.Sprintf(`"id":%d,`, id)) {
				return line
			}
		}
	}
	ask(1, "initialize", `{"clientInfo":{"name":"test","version":"1"}}`)
	rig.Contains(t, ask(2, "mcpServerStatus/list", "{}"), `"read_multiple_files"`, `"git_status"`)
}

func TestGeminiOffersTheToolsToItsModel(t *testing.T) {
	b := newBox(t, gemini)
	b.Sh(t, "mkdir ~/.gemini && bulkhead url --client gemini >~/.gemini/settings.json")
	rig.Contains(t, lineWith(t, b.Sh(t, "gemini mcp list 2>&1"), "bulkhead:"), "Connected")

	// With nobody to ask, it withholds every tool that needs approval. The mock calls none.
	b.serve(t, "9000", "model 127.0.0.1:9000 []")
	b.Sh(t, `sed -i '1a "security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},' ~/.gemini/settings.json`)
	rig.Contains(t, b.Sh(t, "gemini --approval-mode yolo --model gemini-2.5-flash --prompt 'Go on.' </dev/null"), "read_multiple_files", "git_status")
}
