package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// BenchmarkDashboardChanges times the requests that fill the Changes view with every file and its line counts.
func BenchmarkDashboardChanges(b *testing.B) {
	const files = 1000
	root := cloneOfGoTree(b, 1)
	server := rig.Serve(b, root, "--shell")
	command := fmt.Sprintf(`git grep -l 'err != nil' '*.go' | head -n %d | xargs sed -i 's/err != nil/nil != err/'`, files)
	rig.HTTP(b, server.MCP).OK(b, "shell_exec", rig.Args{"command": command, "timeout": 120_000})

	var ours, theirs int // Each is a number of files.
	env := rig.Environment(b)
	Compare(b, "The Changes view of 1,000 files", Milliseconds, 7,
		Timed("bulkhead", 1, func() {
			var part struct {
				Files []struct{}
				Total int
			}
			for ours = 0; ours == 0 || ours < part.Total; ours += len(part.Files) {
				reply, err := http.Post(server.Dashboard+"dashboard/changes", "application/json", strings.NewReader(fmt.Sprintf(`{"from":%d}`, ours)))
				rig.Must(b, err)
				rig.Must(b, json.NewDecoder(reply.Body).Decode(&part))
				rig.Must(b, reply.Body.Close())
				if len(part.Files) == 0 {
					b.Fatal("no file is listed")
				}
			}
		}),
		Timed("git diff --numstat", 1, func() {
			cmd := exec.Command("git", "diff", "--numstat")
			cmd.Dir, cmd.Env = root, env
			theirs = strings.Count(rig.Output(b, cmd), "\n") + 1
		}))
	if ours != files || theirs != files {
		b.Fatalf("the view lists %d files, and git %d", ours, theirs)
	}
}
