package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bulkhead/test/rig"
)

// agentWithSnapshot returns an agent whose first snapshot of root is complete.
func agentWithSnapshot(b *testing.B, root string) *Client {
	client := Dial(b, rig.Command(b, root, "stdio", "--shell"))
	probe := filepath.Join(root, "checkpoint-probe")
	for range 30 {
		client.Call("shell_exec", rig.Args{"command": "touch checkpoint-probe"})
		rig.Must(b, os.Remove(probe))
		if strings.Contains(client.Call("list_checkpoints", nil), "created checkpoint-probe") {
			return client
		}
	}
	b.Fatal("no command was given a checkpoint")
	return nil
}

func onBothTrees(b *testing.B, run func(b *testing.B, copies int)) {
	b.Run("small", func(b *testing.B) { run(b, 1) })
	b.Run("large", func(b *testing.B) { run(b, 10) })
}

// cloneOfGoTree returns a clean checkout, whose objects are in a pack as after any clone.
func cloneOfGoTree(b *testing.B, copies int) string {
	root := b.TempDir()
	clone := exec.Command("git", "clone", "--quiet", "--no-local", GoTree(b, copies), root)
	clone.Env = rig.Environment(b)
	rig.Output(b, clone)
	// Git reads the files of the checkout's last second again until it has rewritten its index.
	time.Sleep(time.Second)
	gitStatus(b, root).Sample()
	return root
}

func gitStatus(b *testing.B, root string) Contender {
	env := rig.Environment(b)
	return Timed("git status", 1, func() {
		cmd := exec.Command("git", "status", "--porcelain")
		cmd.Dir, cmd.Env = root, env
		rig.Output(b, cmd)
	})
}

// BenchmarkCheckpointOfACommand takes the cost of a checkpoint as the time of a
// command with checkpoints, less that of the same command without.
func BenchmarkCheckpointOfACommand(b *testing.B) {
	onBothTrees(b, func(b *testing.B, copies int) {
		root := GoTree(b, copies)
		on, off := agentWithSnapshot(b, root), Dial(b, rig.Command(b, root, "stdio", "--shell", "--checkpoints=false"))
		for _, command := range [][2]string{{"changes nothing", "true"}, {"writes one file", "date +%N > 0/net/http/checkpoint-probe"}} {
			args := rig.Args{"command": command[1]}
			with, without := Timed("", 5, func() { on.Call("shell_exec", args) }), Timed("", 5, func() { off.Call("shell_exec", args) })
			Compare(b, fmt.Sprintf("What a checkpoint adds to a command that %s, in %d of Go's tree", command[0], copies), Milliseconds, 21,
				Contender{"checkpoint", func() float64 { return with.Sample() - without.Sample() }}, gitStatus(b, root))
		}
		rig.Must(b, os.Remove(filepath.Join(root, "0/net/http/checkpoint-probe")))
	})
}

// BenchmarkCheckpointFirstSnapshot sends a command as soon as a new agent has answered, and
// times it until its reply.
func BenchmarkCheckpointFirstSnapshot(b *testing.B) {
	onBothTrees(b, func(b *testing.B, copies int) {
		root, state := cloneOfGoTree(b, copies), ""
		first := Contender{"first command", func() float64 {
			state = b.TempDir()
			client := Dial(b, rig.Command(b, root, "stdio", "--shell", "--state-dir", state))
			defer client.Close()
			took := Time(func() { client.Call("shell_exec", rig.Args{"command": "touch checkpoint-probe"}) })
			rig.Contains(b, client.Call("restore_checkpoint", nil), "Undid checkpoint 1 ")
			return took
		}}
		Compare(b, fmt.Sprintf("The first command in a clone of %d of Go's tree", copies), Milliseconds, 7, first, gitStatus(b, root))
		// du counts a file once, under the first of its names.
		sizes := strings.Split(rig.Output(b, exec.Command("du", "--summarize", "--human-readable", root+"/.git", state)), "\n")
		fmt.Printf("   The store adds %s to the disk.\n", strings.Fields(sizes[1])[0])
	})
}

func BenchmarkCheckpointOfAnEdit(b *testing.B) {
	edits := func(name, root string, client *Client) Contender {
		file, err := os.CreateTemp(root, "checkpoint-probe")
		rig.Must(b, err)
		b.Cleanup(func() { rig.Must(b, os.Remove(file.Name())) })
		_, err = file.WriteString(strings.Repeat("a line that no edit touches, some forty bytes\n", 90) + "count 0;\n")
		rig.Must(b, err)
		rig.Must(b, file.Close())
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

// BenchmarkCheckpointMemory deletes half of a tree and brings it back.
func BenchmarkCheckpointMemory(b *testing.B) {
	onBothTrees(b, func(b *testing.B, copies int) {
		root, half := cloneOfGoTree(b, copies), "0 1 2 3 4"
		if copies == 1 {
			half = "0/cmd 0/crypto"
		}
		var client *Client
		stage := func(name string, step func()) {
			took := Time(step)
			fmt.Printf("  %-22s %6.0f ms, peak so far %.1f MiB\n", name, took, Memory(b, client.PID, "VmHWM"))
		}
		fmt.Printf("\nThe agent on %d of Go's tree\n", copies)
		stage("first snapshot", func() { client = agentWithSnapshot(b, root) })
		fmt.Printf("  The kernel holds %d watches.\n", watches(b, client.PID))
		stage("rm -rf of half", func() { client.Call("shell_exec", rig.Args{"command": "rm -rf " + half, "timeout": 60000}) })
		stage("restore_checkpoint", func() { client.Call("restore_checkpoint", nil) })
		stage("the next command", func() { client.Call("shell_exec", rig.Args{"command": "true"}) })
		client.Close()
		rig.Output(b, exec.Command("diff", "--recursive", "--brief", "--exclude=.git", root, GoTree(b, copies)))
		b.ReportMetric(0, "ns/op")
	})
}

func watches(b *testing.B, pid int) (count int) {
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
	rig.Must(b, err)
	for _, file := range files {
		info, _ := os.ReadFile(file) // It may have been closed.
		count += strings.Count(string(info), "inotify wd:")
	}
	return count
}
