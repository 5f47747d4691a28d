// Package clients_test runs real MCP clients, and the protocol's own test
// tools, against the agent and hostctl. They run in a container that has no
// network, with a dummy key.
package clients_test

import (
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// program is a pinned npm package, and the program in it.
type program struct{ pinned, name string }

var (
	claude      = program{"@anthropic-ai/claude-code@2.1.358", "claude"}
	codex       = program{"@openai/codex@0.177.3", "codex"}
	gemini      = program{"@google/gemini-cli@0.72.0", "gemini"}
	conformance = program{"@modelcontextprotocol/conformance@0.2.0-alpha.12", "conformance"}
	inspector   = program{"@modelcontextprotocol/inspector@2.12.0", "mcp-inspector"}
)

// install returns the package's node_modules folder.
func (p program) install(t testing.TB) string {
	return filepath.Dir(filepath.Dir(rig.NPM(t, p.pinned, p.name)))
}

// claudeBinary is Claude Code's native program, which its install script would copy into place.
func claudeBinary(t testing.TB) string {
	found, _ := filepath.Glob(claude.install(t) + "/@anthropic-ai/claude-code-linux-*/claude")
	if len(found) == 0 {
		rig.Lacks(t, "a build of Claude Code for this system")
	}
	return found[0]
}

var quiet = []string{
	"ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL=http://127.0.0.1:9000", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	"OPENSSL_CONF=/dev/null", // conda's Node looks where it was installed, on the host
	"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:9000", "GEMINI_CLI_TRUST_WORKSPACE=true", "MCP_INSPECTOR_SECRET_STORE=memory", "MCP_AUTO_OPEN_ENABLED=false",
}

// box is a container with the client and Node 22 on its PATH, and the daemon running with flags.
type box struct {
	*rig.Container
	contract.Access
}

func newBox(t *testing.T, client program, flags ...string) box {
	t.Parallel()
	return startBox(t, client, flags...)
}

func startBox(t testing.TB, client program, flags ...string) box {
	run := []string{"--init", "--env=HOME=/home/dev", "--env=PATH=/opt/bin:/opt/node_modules/.bin:/opt/node/bin:/usr/local/bin:/usr/bin:/bin"}
	mount := func(from, to string) { run = append(run, "--volume="+from+":"+to+":ro") }
	mount(filepath.Dir(filepath.Dir(rig.Conda(t, "nodejs=22", "node"))), "/opt/node")
	mount(client.install(t), "/opt/node_modules")
	mount(rig.Program(t, "test/clients/model"), "/opt/bin/model")
	switch client {
	case claude:
		mount(claudeBinary(t), "/opt/bin/claude")
		mount(rig.Agent(t), "/opt/bin/bulkhead-shell")
	case conformance, inspector:
		mount(rig.Hostctl(t), "/opt/bin/hostctl")
	}
	for _, variable := range quiet {
		run = append(run, "--env="+variable)
	}
	c := rig.Start(t, rig.Spec{Image: rig.Debian(t), Memory: "2g", User: "1000:1000", Flags: run})
	rig.Output(t, c.Command(append([]string{"bulkhead", "start"}, flags...)...))
	return box{c, rig.JSON[contract.Access](t, c.Sh(t, "bulkhead url --json"))}
}

// serve runs a script in the background, and returns once port answers /health.
func (b box) serve(t testing.TB, port, script string) {
	rig.Docker(t, "exec", "--detach", b.ID, "sh", "-c", script)
	rig.Until(t, "port "+port, func() bool { return rig.Run(t, b.Command("curl", "-sf", "127.0.0.1:"+port+"/health")).Code == 0 })
}

// lineWith returns the line of text that holds part.
func lineWith(t testing.TB, text, part string) string {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.Contains(line, part) {
			return strings.TrimSpace(line)
		}
	}
	t.Fatalf("no line has %q in:\n%s", part, text)
	return ""
}
