package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"bulkhead/test/rig"
)

// ServerFilesystem returns the reference filesystem server, serving root. When
// the benchmark runs as root it has no network.
func ServerFilesystem(t testing.TB, root string) *exec.Cmd {
	t.Helper()
	args := []string{rig.NPM(t, "@modelcontextprotocol/server-filesystem@2026.8.31", "mcp-server-filesystem"), root}
	if os.Geteuid() == 0 {
		args = append([]string{"unshare", "--net"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = rig.Environment(t)
	return cmd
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
			must(t, os.CopyFS(filepath.Join(tree, fmt.Sprint(i)), os.DirFS(src)))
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
