package hostctl

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// replaceAgent puts a shell script where hostctl expects the agent.
func (m *machine) replaceAgent(name, script string) {
	m.t.Helper()
	m.ok("exec", name, "--user=0", "--", "sh", "-c", `rm "$0" && printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod 755 "$0"`, "/usr/local/bin/bulkhead", script)
}

func TestWhatAWorkspacePrintsIsBoundedAndReachesTheTerminalOnlyAsText(t *testing.T) {
	t.Parallel()
	const coloured = `printf '\033[31mcoloured\033[0m\a\r\n'`
	m := newMachine(t, rig.DevcontainerEnvironment)
	files := m.config(`"postCreateCommand": "sh hook.sh"`)
	files["hook.sh"] = coloured + " | tee /proc/1/fd/1"
	name := unique("loud")
	m.forget(name)
	isPlain := func(args ...string) {
		t.Helper()
		result := m.run(args...)
		if shown := result.Stdout + result.Stderr; !strings.Contains(shown, "coloured") || strings.ContainsAny(shown, "\x1b\a\r") {
			t.Errorf("hostctl %q printed %q", args, shown)
		}
	}
	isPlain("create", m.project(name, files))
	isPlain("logs", name, "--container")
	equal(t, "a command's own output", m.run("exec", name, "--", "sh", "-c", coloured).Stdout, "\x1b[31mcoloured\x1b[0m\a\r\n")

	const running = `[ "$1" != status ] || exec echo '{"running": true, "listen": "127.0.0.1:3001"}'; `
	m.replaceAgent(name, running+coloured)
	isPlain("logs", name)
	isPlain("doctor", name)
	m.replaceAgent(name, coloured+" >&2; exit 1")
	isPlain("status", name)
	isPlain("start", name)

	m.replaceAgent(name, running+`echo '{"mcp": "http://elsewhere.example.test/mcp"}'`)
	m.fails(failed, "not a URL under http://127.0.0.1:", "config", "codex", name, "--url")
	m.replaceAgent(name, "head -c 9000000 /dev/zero")
	m.fails(failed, "more than 8 MiB", "start", name)
}
