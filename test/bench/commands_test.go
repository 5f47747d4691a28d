package bench

import (
	"os/exec"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// BenchmarkTrue compares a whole call with the least that any caller of bash
// does: start it, collect both streams and wait. Checkpoints have a benchmark
// of their own.
func BenchmarkTrue(b *testing.B) {
	root := rig.Tree(b, map[string]string{"README.md": "", ".vscode/settings.json": "{}"})
	rig.Output(b, exec.Command("git", "init", "-q", root))
	client := Dial(b, rig.Command(b, root, "stdio", "--shell", "--sandbox", "require", "--checkpoints=false"))
	client.Call("shell", rig.Args{"command": "cd .vscode; export A=1; f() { :; }; alias l=ls"})
	bash, env := rig.Apt(b, "bash", "bash"), rig.Environment(b)
	peer := Dial(b, DesktopCommander(b, root))
	Compare(b, "Running true, sandboxed and guarded", Milliseconds, 21,
		Timed("shell, in a session", 100, func() {
			if text := client.Call("shell", rig.Args{"command": "true"}); text != "[exit 0]" {
				b.Fatal(text)
			}
		}),
		Timed("shell_exec", 100, func() {
			if text := client.Call("shell_exec", rig.Args{"command": "true"}); !strings.Contains(text, `"exitCode":0`) {
				b.Fatal(text)
			}
		}),
		Timed("bash -c", 100, func() {
			cmd := exec.Command(bash, "-c", "true")
			cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = root, env, &strings.Builder{}, &strings.Builder{}
			if err := cmd.Run(); err != nil {
				b.Fatal(err)
			}
		}),
		Timed("desktop-commander", 20, func() { peer.Call("start_process", rig.Args{"command": "true", "timeout_ms": 5000}) }))
}
