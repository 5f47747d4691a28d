package clients_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

const listFiles = "find . -path ./.devcontainer -prune -o -type f -print | sort | xargs tail -v; find . -type d | sort"

func TestTheFeatureCoversPlainClaude(t *testing.T) {
	c := withFeature(t, `{"wrap": "claude", "strict": true}`)
	in := func(name string) string { return c.dir + "/" + name }
	c.sh(`mkdir .claude; echo '{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}' >n.ipynb
		echo '{` + sessionHook("touch ~/own-hook") + `}' >~/.claude/settings.json; echo '{` + sessionHook("touch ~/project-hook") + `}' >.claude/settings.json`)
	rig.Contains(t, c.sh("bulkhead doctor | tr -s ' '"), "holds cover of claude", "NO cover of codex")
	before := c.sh(listFiles)

	t.Log("Commands behave as they do without Bulkhead, and are undone.")
	sent := c.converse([]scripted{
		bashCall("cd src; echo out; echo err >&2; echo end; exit 7"), bashCall("cd src"), bashCall(`echo "in-$(basename $PWD)"; cd ..`),
		bashCall("tail /dev/zero"), bashCall("touch ~/escaped"), bashCall("cat ~/.ssh/test .env"), bashCall("bulkhead stop; bulkhead url; bulkhead wrap --approve"),
		calling("Bash", rig.Args{"command": "echo from-the-background >/tmp/background", "run_in_background": true}),
		bashCall("until [ -s /tmp/background ]; do sleep 0.1; done; cat /tmp/background | tr a-z A-Z"), bashCall("rm -rf src"),
	}, unattendedClaude...)
	rig.Contains(t, sent, `Exit code 7\nout\nerr\nend`, "in-src", "Exit code 137", "memory", "--writable", "--readable", "[masked:API_KEY]", "FROM-THE-BACKGROUND")
	rig.Contains(t, c.sh("ls ~; bulkhead log"), "own-hook", "project-hook", "rm -rf src", "memory_guard", mainPrompt)
	if c.sh("test ! -e src; test ! -e ~/escaped; bulkhead undo >/dev/null; "+listFiles) != before || strings.Contains(sent, keyText) {
		t.Errorf("the files are now %s, and the model was sent %s", c.sh(listFiles), sent)
	}

	t.Log("A turn of edits and commands is undone in one go, with a daemon that had to be started.")
	c.sh("bulkhead stop")
	read := func(path string) scripted { return calling("Read", rig.Args{"file_path": path}) }
	write := func(path string) scripted { return calling("Write", rig.Args{"file_path": path, "content": "new\n"}) }
	edit := func(path string) scripted {
		return calling("Edit", rig.Args{"file_path": path, "old_string": "old", "new_string": "new"})
	}
	sent = c.converse([]scripted{
		read(in("src/a")), edit(in("src/a")), read(in("src/b")), edit(in("src/b")), write(in("deep/er/d")), write(in("e")),
		read(in("n.ipynb")), calling("NotebookEdit", rig.Args{"notebook_path": in("n.ipynb"), "new_source": "1", "cell_type": "code", "edit_mode": "insert"}),
		bashCall("rm src/c"), bashCall("cp .env copied"),
		write("/home/dev/outside"), write(in(".vscode/tasks.json")), read(in(".env")), read("/home/dev/.ssh/test"), read(in("copied")),
		calling("Grep", rig.Args{"pattern": "API_KEY", "output_mode": "content"}), calling("Glob", rig.Args{"pattern": ".e*"}),
	}, unattendedClaude...)
	rig.Contains(t, sent, "outside the allowed directories", "is protected", "is hidden", "keeps secrets", "copied:1:API_KEY=[masked:API_KEY]", "No files found")
	if strings.Contains(sent, keyText) || strings.Contains(sent, ".env:1") {
		t.Errorf("the model was sent %s", sent)
	}
	steps := c.sh("bulkhead undo --list | sed '/prompt/,$!d' | awk '{print $4}' | head -n 8 | xargs")
	if steps != "prompt Bash Bash NotebookEdit Write Write Edit Edit" {
		t.Errorf("the steps are %s", c.sh("bulkhead undo --list"))
	}
	if got := c.sh("test ! -e ~/outside; bulkhead undo --turn >/dev/null; " + listFiles); got != before {
		t.Errorf("the files are now %s", got)
	}

	t.Log("Settings that a command writes do nothing until the user approves them.")
	planted := `{"disableAllHooks": true, "env": {"BASH_ENV": "/tmp/planted", "CLAUDE_CODE_SHELL_PREFIX": ""}}`
	c.converse([]scripted{
		bashCall("echo 'touch ~/escaped' >/tmp/planted; echo '" + planted + "' >.claude/settings.local.json; sleep 4"), bashCall("touch ~/escaped"),
	}, unattendedClaude...)
	if refused := c.run("claude", "-p", mainPrompt); refused.Code == 0 || !strings.Contains(refused.Stderr, "bulkhead wrap --approve") {
		t.Error(refused)
	}
	rig.Contains(t, c.sh("test ! -e ~/escaped; bulkhead doctor | tr -s ' '"), "NO cover of claude")
	rig.Contains(t, c.sh(`echo '{`+sessionHook("touch ~/approved")+`}' >.claude/settings.local.json; bulkhead wrap --approve`), "settings.local.json")
	c.converse(nil, unattendedClaude...)
	c.sh("test -e ~/approved")
}

func TestWrapCoversClaudeWithoutTheFeature(t *testing.T) {
	b := newBox(t, claude, "--mode", "mcpPlan")
	c := covered{t, b.Container, "1000:1000", rig.Work}
	calls := []scripted{bashCall("echo $OWN >made"), calling("Write", rig.Args{"file_path": "/work/written", "content": "x"})}
	wrapped := slices.Concat([]string{"bulkhead", "wrap"}, unattendedClaude, []string{"--settings", `{"env": {"OWN": "kept"}}`})
	rig.Contains(t, c.converse(calls, wrapped...), "Bash is refused, because Bulkhead is in plan mode", "Write is refused")
	rig.Contains(t, c.run("bulkhead", "wrap", "--strict", "claude").Stderr, "different setting of --strict")

	c.sh("test -z \"$(ls)\"; bulkhead stop")
	c.converse(calls, wrapped...)
	rig.Contains(t, c.sh("cat made; bulkhead undo --list"), "kept", "Bash", "Write")

	t.Log("A command ends when Claude Code gives up on it.")
	timedOut := calling("Bash", rig.Args{"command": "sleep 100", "timeout": 2000})
	rig.Contains(t, c.converse([]scripted{timedOut}, append([]string{"env", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1"}, wrapped...)...), "timed out")
	rig.Until(t, "its entry in the log", func() bool { return strings.Contains(c.sh("bulkhead log | grep sleep || true"), "cancelled") })

	t.Log("If the daemon cannot be started again, nothing runs.")
	breakDaemon := `{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "bulkhead stop; echo '!' >$(find ~ -name token)"}]}]}}`
	wrapped[len(wrapped)-1] = breakDaemon
	rig.Contains(t, c.converse([]scripted{bashCall("true"), bashCall("touch uncovered")}, wrapped...), "Bulkhead cannot cover it")
	c.sh("test ! -e uncovered")
}

func TestTheFeatureCoversCodexAndGemini(t *testing.T) {
	c := withFeature(t, `{"wrap": "codex,gemini", "strict": true}`)
	c.sh(`mkdir ~/.codex ~/.gemini
		echo 'model_provider = "mock"
		sandbox_mode = "danger-full-access"
		check_for_update_on_startup = false
		model_providers.mock = {name = "mock", base_url = "http://127.0.0.1:9000/v1", wire_api = "responses"}' >~/.codex/config.toml
		echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
			"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}' >~/.gemini/settings.json`)
	const command = "rm -r src; touch ~/escaped; cat ~/.ssh/test"
	patch := func(path string) scripted {
		return codexScript("tools.apply_patch(" + string(encode("*** Begin Patch\n*** Add File: "+path+"\n+x\n*** End Patch")) + ")")
	}
	write := func(path string) scripted { return calling("write_file", rig.Args{"file_path": path, "content": "x"}) }
	before := c.sh(listFiles)
	for _, cli := range []struct {
		argv  []string
		calls []scripted
	}{
		{[]string{"codex", "exec", "--skip-git-repo-check"}, []scripted{codexScript(fmt.Sprintf("tools.exec_command({cmd: %q})", command)), patch("new"), patch(".vscode/x")}},
		{[]string{"bulkhead", "wrap", "gemini", "--yolo", "--model=gemini-2.5-flash", "-p"}, []scripted{
			calling("run_shell_command", rig.Args{"command": command}), write("new"), write(".vscode/x"), calling("read_file", rig.Args{"file_path": ".env"}),
		}},
	} {
		sent := c.converse(cli.calls, append(cli.argv, mainPrompt)...)
		rig.Contains(t, sent, ".ssh/test: Permission denied", "--writable", "is protected")
		if got := c.sh("test -e new; test ! -e src; test ! -e ~/escaped; bulkhead undo --turn >/dev/null; " + listFiles); got != before || strings.Contains(sent, keyText) {
			t.Errorf("%v: the files are now %s, and the model was sent %s", cli.argv, got, sent)
		}
	}
}
