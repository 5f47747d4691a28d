package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"bulkhead/test/rig"
)

// peer returns another project's server from npm, in dir, with no network.
// One of them would otherwise download a browser. Starting under unshare counts towards a peer's
// start-up time.
func peer(t testing.TB, pinned, program, dir string, env ...string) *exec.Cmd {
	t.Helper()
	offline := []string{"--net"}
	if os.Geteuid() != 0 {
		offline = append(offline, "--map-current-user")
		if rig.Run(t, exec.Command("unshare", append(offline, "true")...)).Code != 0 {
			rig.Lacks(t, "user namespaces, to keep the peers off the network")
		}
	}
	cmd := exec.Command("unshare", append(offline, rig.NPM(t, pinned, program))...)
	// One of them runs python3 on every read, which a version manager's shim would slow.
	path := "PATH=/usr/bin:/bin:" + filepath.Dir(rig.Apt(t, "nodejs", "node"))
	cmd.Dir, cmd.Env = dir, slices.Concat(rig.Environment(t), env, []string{path})
	return cmd
}

// ServerFilesystem returns the reference filesystem server, serving root.
func ServerFilesystem(t testing.TB, root string) *exec.Cmd {
	t.Helper()
	cmd := peer(t, "@modelcontextprotocol/server-filesystem@2026.8.31", "mcp-server-filesystem", root)
	cmd.Args = append(cmd.Args, root)
	return cmd
}

// DesktopCommander returns a server of files and commands, started in root.
func DesktopCommander(t testing.TB, root string) *exec.Cmd {
	t.Helper()
	return peer(t, "@wonderwhy-er/desktop-commander@0.2.52", "desktop-commander", root,
		"DESKTOP_COMMANDER_DISABLE_TELEMETRY=1", "DC_FLAG_URL=http://127.0.0.1:1/")
}

// GitServer returns a server of git tools, started in root.
func GitServer(t testing.TB, root string) *exec.Cmd {
	t.Helper()
	return peer(t, "@cyanheads/git-mcp-server@2.15.3", "git-mcp-server", root, "MCP_TRANSPORT_TYPE=stdio")
}

// GoTree returns a git repository that holds some copies of the Go
// distribution's src folder, as 0/, 1/ and so on. It is cached, so a benchmark
// that changes it must change it back.
func GoTree(t testing.TB, copies int) string {
	t.Helper()
	src := filepath.Join(rig.Output(t, exec.Command("go", "env", "GOROOT")), "src")
	git := rig.Apt(t, "git", "git")
	return filepath.Join(rig.Cached(t, fmt.Sprintf("trees/%s-x%d", runtime.Version(), copies), func(dir string) {
		tree := filepath.Join(dir, "tree")
		for i := range copies {
			rig.Must(t, os.CopyFS(filepath.Join(tree, fmt.Sprint(i)), os.DirFS(src)))
		}
		for _, args := range [][]string{
			{"init", "--quiet"},
			{"add", "--all"},
			{"-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0", "commit", "--quiet", "--message", "Add the tree"},
		} {
			cmd := exec.Command(git, args...)
			cmd.Dir, cmd.Env = tree, rig.Environment(t)
			rig.Output(t, cmd)
		}
	}), "tree")
}
