package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// prepareClone gives a clone enough commits to fill a log, and some changed files.
// Git rereads every file that is as new as its index, until the index is
// written in a later second, hence the waits.
const prepareClone = `git clone -q "$1" "$2"; cd "$2"
for i in $(seq 10); do git -c user.name=bench -c user.email=bench@example.invalid commit -q --allow-empty -m "Step $i"; done
for file in $(git ls-files '*/http/server.go' '*/fmt/print.go'); do echo // changed >>$file; done
sleep 2; git status; sleep 2; git status`

func BenchmarkGit(b *testing.B) {
	for _, copies := range []int{1, 10} {
		root, env := filepath.Join(b.TempDir(), "tree"), rig.Environment(b)
		run := func(dir string, argv ...string) string {
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Dir, cmd.Env = dir, env
			return rig.Output(b, cmd)
		}
		run("", "sh", "-ec", prepareClone, "sh", GoTree(b, copies), root)
		agent, peer := Dial(b, rig.Command(b, root, "stdio")), Dial(b, GitServer(b, root))

		for _, c := range []struct {
			tool  string
			burst int
			argv  []string
			// args are the peer's arguments, and its reply must contain shows.
			args  rig.Args
			shows string
		}{
			{"git_status", 3, []string{"git", "status", "--short", "--branch"}, rig.Args{"path": root}, "fmt/print.go"},
			{"git_log", 50, []string{"git", "log", "--oneline", "-10"}, rig.Args{"path": root, "maxCount": 10, "oneline": true}, "Step 10"},
			{"git_diff", 3, []string{"git", "diff"}, rig.Args{"path": root}, "+// changed"},
		} {
			if ours, theirs := strings.TrimSpace(agent.Call(c.tool, nil)), run(root, c.argv...); ours != theirs {
				b.Fatalf("%s says\n%s\nand git says\n%s", c.tool, ours, theirs)
			}
			rig.Contains(b, peer.Call(c.tool, c.args), c.shows)
			Compare(b, fmt.Sprintf("%s in %d of Go's tree", c.tool, copies), Milliseconds, 21,
				Timed("bulkhead", c.burst, func() { agent.Call(c.tool, nil) }),
				Timed("git", c.burst, func() { run(root, c.argv...) }),
				Timed("git-mcp-server", c.burst, func() { peer.Call(c.tool, c.args) }))
		}
		agent.Close()
		peer.Close()
	}
}
