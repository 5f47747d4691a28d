package bench

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func BenchmarkGit(b *testing.B) {
	root := filepath.Join(b.TempDir(), "tree")
	git := func(dir string, args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		return rig.Output(b, cmd)
	}
	git(GoTree(b, 1), "clone", "-q", ".", root)
	rig.Output(b, exec.Command("sh", "-ec", `cd "$0"; for file in $(git ls-files '*/http/server.go' '*/fmt/print.go' 'fmt/print.go'); do echo // changed >>$file; done`, root))
	// Git rereads every file that is as new as its index, until the index is written in a later second.
	rig.Output(b, exec.Command("sh", "-ec", `cd "$0"; sleep 2; git status; sleep 2; git status`, root))
	agent := Dial(b, rig.Command(b, root, "stdio"))

	for _, c := range []struct {
		tool string
		args []string
	}{
		{"git_status", []string{"status", "--short", "--branch"}},
		{"git_log", []string{"log", "--oneline", "-10"}},
		{"git_diff", []string{"diff"}},
	} {
		if ours, theirs := strings.TrimSpace(agent.Call(c.tool, nil)), git(root, c.args...); ours != theirs {
			b.Fatalf("%s says\n%s\nand git says\n%s", c.tool, ours, theirs)
		}
		Compare(b, c.tool+" on Go's source tree", Milliseconds, 21,
			Timed("bulkhead", 5, func() { agent.Call(c.tool, nil) }),
			Timed("git", 5, func() { git(root, c.args...) }))
	}
}
