package cover

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/internal/fault"
)

func TestOnlyAChangeThatCanRunAProgramNeedsApproval(t *testing.T) {
	const settings = `{"hooks": {"Stop": []}, "permissions": {"allow": []}}`
	for _, change := range []struct {
		name, content string
		needs         bool
	}{
		{".claude/settings.json", "\uFEFF{\r\n  \"permissions\": {\"allow\": [\"Bash\"]},\r\n  \"hooks\": {\"Stop\": []}\r\n}\r\n", false},
		{".claude/settings.local.json", `{"permissions": {"allow": ["Bash(ls)"]}}`, false},
		{".claude/skills/a/SKILL.md", "---\nname: a\n---\nAbout hooks.\n", false},
		{".claude/skills/a/run.py", "print()", false},
		{".claude/settings.json", `{"hooks": {"Stop": [{}]}}`, true},
		{".claude/settings.local.json", `{"env": {"BASH_ENV": "x"}}`, true},
		{".claude/settings.local.json", `{"Permissions": {}, "someLaterSetting": "x"}`, true},
		{".claude/settings.local.json", "{ // no longer JSON", true},
		{".claude/hooks/format.sh", "true", true},
		{".claude/agents/a.md", "---\r\nmcpServers: []\r\n---\r\n", true},
		{".claude/skills/a/SKILL.md", "---\n\"h\\x6foks\": {}\n---\n", true},
		{".claude/agents/a/b/c/d/e/f/deep.md", "---\nhooks: {}\n---\n", true},
		{".mcp.json", `{"mcpServers": {}}`, true},
		{"below/.claude/settings.json", `{"apiKeyHelper": "x"}`, true},
	} {
		project, approvals := t.TempDir(), Approvals(filepath.Join(t.TempDir(), "approved"))
		rootstest.Tree{".claude/settings.json": settings}.Write(t, project)
		rootstest.Must(t, approvals.approveFirstUse(project))
		rootstest.Tree{change.name: change.content}.Write(t, project)
		rootstest.Must(t, approvals.approveFirstUse(project))
		if err := approvals.Check(claudeCode(), project+"/below"); (fault.CodeOf(err) == Unapproved) != change.needs {
			t.Errorf("%s with %q gave %v", change.name, change.content, err)
		}
		_, err := approvals.Approve(project + "/below")
		rootstest.Must(t, err)
		rootstest.Must(t, approvals.Check(claudeCode(), project+"/below"))
	}
}

func TestAPipeInPlaceOfSettingsNeedsApproval(t *testing.T) {
	project, approvals := t.TempDir(), Approvals(filepath.Join(t.TempDir(), "approved"))
	rootstest.Must(t, approvals.approveFirstUse(project))
	rootstest.Must(t, syscall.Mkfifo(project+"/.mcp.json", 0o644))
	if err := approvals.Check(claudeCode(), project); fault.CodeOf(err) != Unapproved {
		t.Errorf("got %v", err)
	}
}

func TestACallIsRefusedIfTheDaemonDoesNotAnswer(t *testing.T) {
	defer func(limit time.Duration) { checkLimit = limit }(checkLimit)
	checkLimit = 10 * time.Millisecond
	address := &net.UnixAddr{Name: "@" + rand.Text()}
	silent, err := net.ListenUnix("unix", address)
	rootstest.Must(t, err)
	defer silent.Close()
	client := Client{CLI: geminiCLI(), Dial: func() (*net.UnixConn, error) { return net.DialUnix("unix", nil, address) }}
	call := `{"hook_event_name": "BeforeTool", "tool_name": "write_file", "tool_input": {"file_path": "/work/a"}}`
	if err := client.Hook(strings.NewReader(call), io.Discard); fault.CodeOf(err) != NotCovered {
		t.Errorf("got %v", err)
	}
}

func TestALineThatIsNotClearlyAHookRunsInTheSandbox(t *testing.T) {
	const script = `source /h/.claude/shell-snapshots/snapshot-zsh-1.sh && { 'eval' 'x'; } && eval 'echo '"'"'a'"'"' && eval b' < /dev/null && pwd -P >| /tmp/cwd`
	if command, shell := readClaudeScript(script); command != "echo 'a' && eval b" || shell != "zsh" {
		t.Errorf("the command is %q, for %q", command, shell)
	}
	for _, line := range []struct {
		project, agent, script string
		own                    bool
	}{
		{"/work", "claude-code_harness", "./format.sh", true},
		{"/work", "claude-code_harness", script, false},
		{"/work", "claude-code_agent", "a script of a later version", false},
		{"", "", "a script of a later version", false},
	} {
		t.Setenv("CLAUDE_PROJECT_DIR", line.project)
		t.Setenv("AI_AGENT", line.agent)
		if IsClaudesOwnCommand(line.script) != line.own {
			t.Errorf("%+v was judged wrongly", line)
		}
	}
}

func TestTheUsersOwnSettingsArgumentIsMerged(t *testing.T) {
	dir := t.TempDir()
	rootstest.Must(t, os.WriteFile(dir+"/own.json", []byte("\uFEFF{ // mine\r\n\"env\": {\"A\": \"1\"}, \"hooks\": {\"PreToolUse\": [{\"matcher\": \"Own\"}]}}"), 0o644))
	args, err := claudeCode().Arguments([]string{"-c", "--settings=" + dir + "/own.json", "--", "--bare"}, "/bin/agent", dir)
	rootstest.Must(t, err)
	for _, want := range []string{`"A":"1"`, `{"matcher":"Own"},{"matcher":"Edit|`, dir + "/" + PrefixName, "} -c -- --bare"} {
		if !strings.Contains(strings.Join(args, " "), want) {
			t.Errorf("%s is missing from %q", want, args)
		}
	}
	args, err = claudeCode().Arguments([]string{`--settings={"env": null, "hooks": null}`}, "/bin/agent", dir)
	if err != nil || !strings.Contains(args[1], PrefixName) || !strings.Contains(args[1], "PreToolUse") {
		t.Errorf("null settings gave %q and %v", args, err)
	}
	if _, err := claudeCode().Arguments([]string{"--bare"}, "/bin/agent", dir); fault.CodeOf(err) != NotCovered {
		t.Errorf("--bare gave %v", err)
	}
}
