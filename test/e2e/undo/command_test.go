package undo

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"bulkhead/test/rig"
)

func (w workspace) undoFails(args []string, code int, wants ...string) {
	w.t.Helper()
	result := rig.Run(w.t, w.command(append([]string{"undo"}, args...)...))
	if result.Code != code {
		w.t.Fatalf("undo %q should exit %d: %s", args, code, result)
	}
	rig.Contains(w.t, result.Stdout+result.Stderr, wants...)
}

func TestUndoWorksWithNoAgentRunning(t *testing.T) {
	w := newWorkspace(t, map[string]string{"src/a": "old\n", "src/b": "old\n", ".env": "KEY=1\n"})
	w.undoFails(nil, 1, "there are no checkpoints for "+w.root)
	s, start := w.agent(), w.picture()
	shell(t, s, "echo new | tee src/a src/b .env")
	rig.Must(t, s.Close())

	rig.Contains(t, w.undo("--list"), "ID", "shell_exec", "echo new | tee src/a src/b .env (changed 3 files: 3 modified)")
	rig.Contains(t, w.undo("1", "--diff"), "--- src/a\n+++ src/a\n", "-KEY=1\n+new\n")
	w.undoFails([]string{"9"}, 1, "no checkpoint 9")
	w.undoFails([]string{"last"}, 1, `"last" is not the id`)
	w.undoFails([]string{"1", "2"}, 2, "--help")
	w.undoFails([]string{"--list", "--force"}, 1, "list", "force")

	w.sh("echo mine > src/b")
	changed := w.picture()
	rig.Contains(t, w.undo("--dry-run"), "Dry run", "src/b (changed since)", ".env")
	w.undoFails(nil, 1, "src/b (changed since)", "--force")
	w.want(changed)

	inside := w.command("undo", "--path", "a")
	inside.Dir = filepath.Join(w.root, "src")
	rig.Contains(t, rig.Output(t, inside), "Restored (1):\n  src/a\n")
	rig.Contains(t, w.undo("1", "--force"), "Restored (2):\n  .env\n  src/b\n")
	w.want(start)
}

func TestADiffIsInertOnATerminalAndExactInAPipe(t *testing.T) {
	w := newWorkspace(t, nil)
	const line = "\tseen\x1b[8m\rhidden"
	write(t, w.agent(), "a", line+"\n")
	rig.Contains(t, w.undo("--diff"), "+"+line)

	cmd := w.command("undo", "--diff")
	terminal, err := pty.Start(cmd)
	rig.Must(t, err)
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // It ends in EIO when the command has gone.
	rig.Must(t, cmd.Wait())
	rig.Contains(t, string(shown), "+\tseen"+`\u001b[8m\u000dhidden`)
}

func TestUndoWorksBesideADaemonFromAnyDirectory(t *testing.T) {
	w := newWorkspace(t, map[string]string{"a": "0"})
	rig.Output(t, w.command("start", "--shell", "--listen", rig.FreeAddress(t)))
	t.Cleanup(func() { rig.Output(t, w.command("stop")) })
	s, start := rig.Stdio(t, w.command("connect")), w.picture()
	job := rig.JSON[struct{ JobID string }](t, s.OK(t, "shell_exec", rig.Args{"command": "sleep 600", "background": true}).Text).JobID
	shell(t, s, "rm a")

	elsewhere := w.command("undo")
	elsewhere.Dir = t.TempDir()
	rig.Contains(t, rig.Output(t, elsewhere), "Undid checkpoint 1", "Still running", "sleep 600")
	w.want(start)
	s.OK(t, "job_stop", rig.Args{"jobId": job})
	if list := checkpoints(t, s); len(list) != 2 || list[0].Tool != "bulkhead undo" {
		t.Errorf("the daemon lists %+v", list)
	}
}

func TestWorkspacesInOneStateDirectoryKeepTheirOwnHistories(t *testing.T) {
	one, two := newWorkspace(t, nil), newWorkspace(t, nil)
	two.env = one.env
	write(t, one.agent(), "first", "x")
	write(t, two.agent(), "second", "x")
	kept := two.picture()
	if out := two.undo("--root", one.root); !strings.Contains(out, "first") || strings.Contains(out, "second") {
		t.Errorf("undo printed:\n%s", out)
	}
	one.want(picture{})
	two.want(kept)
}

func TestRootUndoesAsTheDaemonsUserWhatThatUserLockedAway(t *testing.T) {
	c := rig.Start(t, rig.Spec{Image: rig.Debian(t), User: "1000:1000", Flags: []string{"--env=BULKHEAD_STATE_DIR=/tmp/state"}})
	const survey = "cd /work; find . -mindepth 1 -printf '%p %m %U\n' | sort; cat a shut/b frozen/c"
	before := c.Sh(t, "cd /work; mkdir shut frozen; echo a > a; echo b > shut/b; echo c > frozen/c; chmod 555 frozen; "+survey)
	s := rig.Stdio(t, c.Command("bulkhead", "connect", "--root", "/work", "--shell"))
	shell(t, s, "chmod 000 a shut; chmod u+w frozen; rm -r frozen; mkdir new; touch new/d; chmod 555 new")
	rig.Contains(t, rig.Output(t, c.CommandAs("root", "bulkhead", "undo")), "Restored (4)", "Removed (2)")
	if after := c.Sh(t, survey); after != before {
		t.Errorf("the workspace is\n%s\nand was\n%s", after, before)
	}
	if strays := c.Sh(t, "find /tmp/state ! -user 1000"); strays != "" {
		t.Errorf("root left its own files: %s", strays)
	}
}

func TestAnAgentThatIsRootGivesRestoredFilesBackToTheirOwners(t *testing.T) {
	c := rig.Start(t, rig.Spec{Image: rig.Debian(t)})
	const survey = "cd /work; find . -mindepth 1 -printf '%p %m %U %G\n' | sort"
	before := c.Sh(t, "cd /work; mkdir d; echo x > d/a; ln -s a d/link; chown -hR 1000:1001 d; chmod 4755 d/a; "+survey)
	s := c.Stdio(t, "--root=/work", "--shell")
	shell(t, s, "rm -r d")
	s.OK(t, "restore_checkpoint", nil)
	holds(t, c, survey, before)
}

func TestTheLogLinksEachCallToItsCheckpoint(t *testing.T) {
	w := newWorkspace(t, nil)
	s := w.agent()
	write(t, s, "a", "1")
	shell(t, s, "rm a")
	s.OK(t, "restore_checkpoint", nil)
	rig.Must(t, s.Close())
	w.undo()
	rig.Contains(t, rig.Output(t, w.command("log")), "checkpoint 1", "checkpoint 2", "checkpoint 3", "checkpoint 4")
}
