package undo

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestAPersonReviewsARunAndGoesBackToAMark(t *testing.T) {
	w := newWorkspace(t, map[string]string{"a.go": "one\ntwo\n", "d/x": "x\n", "d/y": "y\n"})
	run := func(args ...string) string { return rig.Output(t, w.command(args...)) }
	s, start := w.agent(), w.picture()
	s.OK(t, "list_allowed_directories", nil)
	client, _, _ := strings.Cut(strings.Split(run("mark"), "\n")[1], "@0 ")
	shell(t, s, "sed -i s/one/bad/ a.go")
	run("mark", "halfway")
	halfway := w.picture()
	shell(t, s, "sed -i s/two/good/ a.go; rm -r d")

	rig.Contains(t, run("diff"), "checkpoints 1 to 2", "-one\n-two\n+bad\n+good\n", "deleted d/x")
	rig.Contains(t, run("diff", "--since", "halfway", "--stat"), "3 files changed, 1 line added, 3 removed")
	rig.Contains(t, run("diff", "--since", "1h", "--stat", "--path", "*.go"), "1 file changed, 2 lines added")
	rig.Contains(t, w.undo("1", "--only"), "a.go (later edits kept)")
	w.sh(`printf 'one\ngood\n' | cmp - a.go`)
	rig.Contains(t, w.undo("--list"), "(modified a.go) [undone]")

	w.undoFails([]string{"--to", ""}, 1, "--to is empty")
	w.undoFails([]string{"2", "--to", "halfway"}, 1, "one or the other")
	w.sh("mkdir d; echo mine > d/x")
	w.undoFails([]string{"--to", "halfway"}, 1, "d/x (changed since)", "--skip-conflicts")
	rig.Contains(t, w.undo("--to", "halfway", "--skip-conflicts"), "only part", "d/x (changed since)", "d/y")
	w.sh("grep -qx mine d/x; grep -qx y d/y; echo x > d/x")
	w.want(halfway)
	w.undo("--to", client)
	w.want(start)
}

func TestAModelUndoesOneStepAndAsksForTheNetChange(t *testing.T) {
	w := newWorkspace(t, map[string]string{"a": "one\ntwo\n"})
	s := w.agent("--tools=coding")
	rig.Contains(t, s.OK(t, "shell", rig.Args{"command": "sed -i s/one/bad/ a"}).String(), "restore_checkpoint with id 1 and only: true undoes it")
	s.OK(t, "file_edit", rig.Args{"file_path": "a", "old_string": "two", "new_string": "good"})
	s.OK(t, "restore_checkpoint", rig.Args{"id": 1, "only": true})

	list := rig.JSON[struct{ Marks []struct{ Name string } }](t, s.OK(t, "list_checkpoints", nil).Text)
	rig.Contains(t, s.OK(t, "list_checkpoints", rig.Args{"since": list.Marks[0].Name}).Text, " one\n-two\n+good")
	rig.Contains(t, s.OK(t, "list_checkpoints", rig.Args{"since": 0, "stat": true}).Text, "1 file changed, 1 line added, 1 removed")
	s.Refused(t, "list_checkpoints", rig.Args{"since": 0, "id": 1}, "cannot be combined")
	w.sh("echo mine > a")
	s.Refused(t, "restore_checkpoint", rig.Args{"to": 0}, "CONFLICT", "skipConflicts: true")
}
