package files_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"bulkhead/test/rig"
)

// killMidWrite overwrites root/f and kills the agent as soon as the kernel
// reports the first change to a file in root.
func killMidWrite(t *testing.T, root, state, content string) {
	t.Helper()
	watch, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	must(t, err)
	events := os.NewFile(uintptr(watch), "events")
	defer events.Close()
	_, err = syscall.InotifyAddWatch(watch, root, syscall.IN_CREATE|syscall.IN_MODIFY)
	must(t, err)

	cmd := rig.Command(t, root, "stdio", "--state-dir", state, "--checkpoints=false")
	s := rig.Stdio(t, cmd)
	go func() {
		if _, err := events.Read(make([]byte, 4096)); err == nil {
			_ = cmd.Process.Kill()
		}
	}()
	if reply, err := s.Try(t.Context(), "write_file", write("f", content)); err == nil && reply.IsError {
		t.Fatal(reply)
	}
}

func TestKilledWriteLosesNothing(t *testing.T) {
	old, replacement := strings.Repeat("o", 3<<20), strings.Repeat("n", 6<<20)
	for _, inPlace := range []bool{false, true} {
		// The kill may come too late, so go on until it has landed mid-write.
		rig.Until(t, "a kill lands during the write", func() bool {
			root, state := rig.Tree(t, tree{"f": old}), t.TempDir()
			if inPlace {
				must(t, os.Link(root+"/f", root+"/twin"))
			}
			killMidWrite(t, root, state, replacement)
			content, err := os.ReadFile(root + "/f")
			must(t, err)
			if string(content) == replacement {
				return false
			} else if !inPlace {
				same(t, string(content), old)
				return true
			}
			saved, _ := filepath.Glob(state + "/rescue/v1/*/content")
			if len(saved) != 1 {
				t.Fatalf("the file is damaged, and %d copies were saved", len(saved))
			}
			holds(t, saved[0], old)
			rig.Contains(t, rig.Run(t, rig.Command(t, root, "stdio", "--state-dir", state)).Stderr, "interrupted", saved[0])
			return true
		})
	}
}
