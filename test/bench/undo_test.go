package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// agentWithSnapshot returns an agent whose first snapshot of root is complete.
func agentWithSnapshot(b *testing.B, root string) *Client {
	client := Dial(b, rig.Command(b, root, "stdio", "--shell"))
	probe := filepath.Join(root, "checkpoint-probe")
	for range 30 {
		client.Call("shell_exec", rig.Args{"command": "touch checkpoint-probe"})
		must(b, os.Remove(probe))
		if strings.Contains(client.Call("list_checkpoints", nil), "created checkpoint-probe") {
			return client
		}
	}
	b.Fatal("no command was given a checkpoint")
	return nil
}

// BenchmarkCheckpointOfACommand takes the cost of a checkpoint as the time of a
// command with checkpoints, less that of the same command without.
func BenchmarkCheckpointOfACommand(b *testing.B) {
	for _, copies := range []int{1, 10} {
		root := GoTree(b, copies)
		on, off := agentWithSnapshot(b, root), Dial(b, rig.Command(b, root, "stdio", "--shell", "--checkpoints=false"))
		added := func(name, line string) Contender {
			args := rig.Args{"command": line}
			return Contender{name, func() float64 {
				return Time(func() { on.Call("shell_exec", args) }) - Time(func() { off.Call("shell_exec", args) })
			}}
		}
		env := rig.Environment(b)
		status := Timed("git status", 1, func() {
			cmd := exec.Command("git", "status", "--porcelain")
			cmd.Dir, cmd.Env = root, env
			rig.Output(b, cmd)
		})
		Compare(b, fmt.Sprintf("What a checkpoint adds to a command that writes one file, in %d of Go's tree", copies), Milliseconds, 21,
			added("checkpoint", "date +%N > checkpoint-probe"), status)
		must(b, os.Remove(filepath.Join(root, "checkpoint-probe")))
		on.Close()
	}
}

func BenchmarkCheckpointOfAnEdit(b *testing.B) {
	edits := func(name, root string, client *Client) Contender {
		file, err := os.CreateTemp(root, "checkpoint-probe")
		must(b, err)
		b.Cleanup(func() { must(b, os.Remove(file.Name())) })
		_, err = file.WriteString(strings.Repeat("a line that no edit touches, some forty bytes\n", 90) + "count 0;\n")
		must(b, err)
		must(b, file.Close())
		n := 0
		return Timed(name, 50, func() {
			n++
			client.Call("edit_file", rig.Args{"path": file.Name(), "edits": []rig.Args{
				{"oldText": fmt.Sprintf("count %d;", n-1), "newText": fmt.Sprintf("count %d;", n)},
			}})
		})
	}
	large, small, empty := GoTree(b, 10), GoTree(b, 1), b.TempDir()
	Compare(b, "edit_file of one line in 4 KiB, with its checkpoint", Milliseconds, 21,
		edits("10 of Go's tree", large, agentWithSnapshot(b, large)),
		edits("Go's tree", small, agentWithSnapshot(b, small)),
		edits("an empty folder", empty, agentWithSnapshot(b, empty)),
		edits("no checkpoint", empty, Dial(b, rig.Command(b, empty, "stdio", "--checkpoints=false"))))
}

// BenchmarkCheckpointMemory deletes a copy of Go's tree and brings it back.
func BenchmarkCheckpointMemory(b *testing.B) {
	root := b.TempDir()
	must(b, os.CopyFS(root, os.DirFS(filepath.Join(GoTree(b, 1), "0"))))
	var client *Client
	stage := func(name string, step func()) {
		took := Time(step)
		fmt.Printf("  %-22s %6.0f ms, peak so far %.1f MiB\n", name, took, Memory(b, client.PID, "VmHWM"))
	}
	fmt.Println("\nThe agent on Go's tree")
	stage("first snapshot", func() { client = agentWithSnapshot(b, root) })
	stage("rm -rf *", func() { client.Call("shell_exec", rig.Args{"command": "rm -rf *", "timeout": 60000}) })
	stage("restore_checkpoint", func() { client.Call("restore_checkpoint", nil) })
	stage("the next command", func() { client.Call("shell_exec", rig.Args{"command": "true"}) })
	rig.Output(b, exec.Command("diff", "--recursive", "--brief", root, filepath.Join(GoTree(b, 1), "0")))
	b.ReportMetric(0, "ns/op")
}
