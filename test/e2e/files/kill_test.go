package files_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// killMidWrite overwrites root/f, and has strace kill the agent when it is about
// to make one of the system calls on path.
func killMidWrite(t *testing.T, root, state, syscalls, path string) {
	t.Helper()
	cmd := rig.Command(t, root, "stdio", "--state-dir", state, "--checkpoints=false")
	cmd.Path = rig.Apt(t, "strace", "strace")
	cmd.Args = slices.Concat([]string{"strace", "-f", "-o", os.DevNull, "-P", path, "-e", "inject=" + syscalls + ":signal=KILL:error=EIO"}, cmd.Args)
	if reply, err := rig.Stdio(t, cmd).Try(t.Context(), "write_file", write("f", "new")); err == nil {
		t.Fatalf("the agent lived to answer: %s", reply)
	}
}

func TestAWriteThatIsKilledBeforeItsRenameLeavesTheOldContent(t *testing.T) {
	root := rig.Tree(t, tree{"f": "old content"})
	killMidWrite(t, root, t.TempDir(), "/^renameat", root)
	rig.Holds(t, root+"/f", "old content")
	if left := listing(t, root); !strings.Contains(left, ".tmp=new") {
		t.Errorf("the kill did not come during the write: %s", left)
	}
}

func TestAWriteInPlaceThatIsKilledLeavesACopyAndSaysSo(t *testing.T) {
	root, state := rig.Tree(t, tree{"f": "old content"}), t.TempDir()
	rig.Must(t, os.Link(root+"/f", root+"/twin"))
	killMidWrite(t, root, state, "ftruncate", root+"/f")
	rig.Holds(t, root+"/f", "new content")
	saved, _ := filepath.Glob(state + "/rescue/v1/*/content")
	if len(saved) != 1 {
		t.Fatalf("the file is damaged, and %d copies were saved", len(saved))
	}
	rig.Holds(t, saved[0], "old content")
	rig.Contains(t, rig.Run(t, rig.Command(t, root, "stdio", "--state-dir", state)).Stderr, "interrupted", saved[0])
}
