package migration_test

import (
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// resourceGuard starts the agent as that server's replacement, with variables.
func resourceGuard(t *testing.T, root string, variables ...string) *rig.Session {
	agent := rig.Command(t, root, "stdio", "--tools=inspect_resource_limits,optimize_workspace_context")
	agent.Env = append(agent.Env, variables...)
	return rig.Stdio(t, agent)
}

func TestTheResourceGuardsThresholdsWork(t *testing.T) {
	const never, always = "0", "1000000000"
	// Outside a container of its own, the agent would report the memory pressure that other tests cause.
	c := rig.Start(t, rig.Spec{Image: rig.Debian(t), Memory: "512m"})
	inspect := func(memory, disk string) string {
		s := rig.Stdio(t, c.Command("env", "CONTEXT_GUARD_LOW_MEMORY_MB="+memory, "CONTEXT_GUARD_LOW_DISK_MB="+disk, "CONTEXT_GUARD_HIGH_CPU_PCT=1000", "bulkhead", "stdio"))
		return s.OK(t, "inspect_resource_limits", rig.Args{"disk_path": "/"}).Text
	}
	rig.Contains(t, inspect(never, never), `"status":"ok"`)
	rig.Contains(t, inspect(never, always), `"status":"degraded"`, `"code":"LOW_DISK_SPACE"`, `"threshold_bytes":1048576000000000`)
	rig.Contains(t, inspect(always, never), `"status":"warning"`, `"alert":{"code":"NEAR_OOM_THRESHOLD","severity":"critical"`,
		`"threshold_bytes":1048576000000000`, `"available_bytes":`, `"cgroup_limited":`, `"recommended_actions":["`)

	// The agent's own work is enough to pass this threshold before long.
	busy := resourceGuard(t, t.TempDir(), "CONTEXT_GUARD_HIGH_CPU_PCT=0.001")
	rig.Until(t, "a CPU alert", func() bool { return strings.Contains(busy.OK(t, "inspect_resource_limits", nil).Text, "HIGH_CPU_LOAD") })
}

// The scan's own variables are tested with the file tools.
func TestTheResourceGuardsExampleScanWorks(t *testing.T) {
	root := rig.Tree(t, map[string]string{
		"app/node_modules/left-pad/index.js": "module.exports = 1\n", "app/dist/out.js": "1\n", "app/src/main.js": "2\n",
		"app/logs/server.log": strings.Repeat("x", 1<<20),
	})
	s := resourceGuard(t, root)
	scan := s.OK(t, "optimize_workspace_context", rig.Args{
		"workspace_path": filepath.Join(root, "app"), "large_file_mb": 5, "large_log_mb": 1, "max_depth": 12, "include_already_ignored": false,
	})
	rig.Contains(t, scan.Text, `"status":"ok"`, `"truncated":false`, `"**/node_modules/"`, `"**/dist/"`, `logs/server.log"`, `"findings":3`,
		`"path":"node_modules/","kind":"bloat_directory"`, `"already_ignored":false`, `"excludable_size":"1.0 `, `"estimated_tokens_saved":26214`)
	s.Refused(t, "optimize_workspace_context", rig.Args{"workspace_path": "/usr"}, `{"status":"error","error":{"code":"WORKSPACE_NOT_ALLOWED"`)
}

func TestTheResourceGuardsLogLevelWorks(t *testing.T) {
	for level, logged := range map[string]bool{"DEBUG": true, "WARNING": false} {
		agent := rig.Command(t, t.TempDir(), "stdio")
		agent.Env = append(agent.Env, "CONTEXT_GUARD_LOG_LEVEL="+level)
		agent.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_mode"}}`)
		if got := rig.Run(t, agent); strings.Contains(got.Stderr, "get_mode") != logged || !strings.Contains(got.Stdout, "mcpAct") {
			t.Errorf("%s: %s", level, got)
		}
	}
}
