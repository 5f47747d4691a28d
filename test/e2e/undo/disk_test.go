package undo

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// smallDisk is a container with 8 MiB at /small.
func smallDisk(t *testing.T) (c *rig.Container, fill, free func()) {
	c = rig.Start(t, rig.Spec{Image: rig.Debian(t), User: "1000:1000", Memory: "256m", Flags: []string{"--tmpfs=/small:size=8m,mode=1777"}})
	return c, func() { c.Sh(t, "! cat /dev/zero >> /small/filler") }, func() { c.Sh(t, "rm /small/filler") }
}

func holds(t *testing.T, c *rig.Container, script, want string) {
	t.Helper()
	if got := c.Sh(t, script); got != want {
		t.Fatalf("%s prints %q, want %q", script, got, want)
	}
}

func TestWithTheStoresDiskFullCallsRunAndSayThatTheyCannotBeUndone(t *testing.T) {
	c, fill, free := smallDisk(t)
	c.Sh(t, "cd /work; printf 0 | tee a b c d")
	s := c.Stdio(t, "--root=/work", "--shell", "--state-dir=/small/state")
	shell(t, s, "rm a; printf 1 > b")
	fill()
	rig.Contains(t, write(t, s, "c", "written").String(), "cannot be undone", "no space left")
	rig.Contains(t, shell(t, s, "printf run > d"), "cannot be undone")

	c.Sh(t, "printf mine > /work/b")
	s.Refused(t, "restore_checkpoint", rig.Args{"id": 1, "force": true}, "RESTORE_INCOMPLETE", "b (what is there now cannot be saved first")
	holds(t, c, "cd /work; cat a b c d", "0minewrittenrun")

	free()
	rig.Must(t, s.Close())
	s = c.Stdio(t, "--root=/work", "--shell", "--state-dir=/small/state")
	rig.Contains(t, shell(t, s, "rm *"), "Changed 4 files (4 deleted); restore_checkpoint")
	s.OK(t, "restore_checkpoint", nil)
	holds(t, c, "cd /work; cat a b c d", "0minewrittenrun")
}

func TestARestoreOntoAFullDiskLeavesWholeFilesAndCanBeFinished(t *testing.T) {
	c, fill, free := smallDisk(t)
	const survey = "cd /small/work; ls -A; cksum *"
	before := c.Sh(t, "mkdir /small/work; cd /small/work; for f in a b c; do head -c 500000 /dev/urandom > $f; done; "+survey)
	s := c.Stdio(t, "--root=/small/work", "--shell", "--state-dir=/small/state")
	shell(t, s, "rm a; echo short > b; echo more >> c")
	after := c.Sh(t, survey)
	fill()
	c.Sh(t, "truncate -s -100000 /small/filler")
	s.Refused(t, "restore_checkpoint", nil, "RESTORE_INCOMPLETE", "a (no space left", "b (no space left", "restore checkpoint 1 again")
	holds(t, c, survey, after)
	free()
	s.OK(t, "restore_checkpoint", rig.Args{"id": 1})
	holds(t, c, survey, before)
}

func TestASnapshotThatDoesNotFitLeavesRoomAndNamesWhatItLacks(t *testing.T) {
	c, _, _ := smallDisk(t)
	c.Sh(t, "cd /work; for f in $(seq 12); do head -c 1000000 /dev/urandom > $f; done; cksum * > /tmp/sums")
	s := c.Stdio(t, "--root=/work", "--shell", "--state-dir=/small/state")
	rig.Contains(t, shell(t, s, "rm *"), "Changed 12 files", "cannot be undone", "no room to save it")
	c.Sh(t, "head -c 100000 /dev/zero > /small/more")
	rig.Contains(t, s.OK(t, "restore_checkpoint", nil).Text, "Not covered (", "Restored (")
	holds(t, c, "cd /work; cksum * | grep -vxFf /tmp/sums || true", "")
}

func TestFilesThatCouldNotBeSavedAreSavedOnceThereIsRoom(t *testing.T) {
	for name, left := range map[string]string{"no room at all": "0", "room only for records": "200K"} {
		t.Run(name, func(t *testing.T) {
			c, fill, free := smallDisk(t)
			s := c.Stdio(t, "--root=/work", "--shell", "--state-dir=/small/state")
			shell(t, s, "true")
			fill()
			c.Sh(t, "truncate -s -"+left+" /small/filler")
			const survey = "cd /work; cksum d/deep/*"
			shell(t, s, "mkdir -p d/deep; for f in $(seq 25); do head -c 9000 /dev/urandom > d/deep/$f; done; sleep 0.1")
			before := c.Sh(t, survey)
			shell(t, s, "true")
			shell(t, s, "true")
			free()
			rig.Contains(t, shell(t, s, "rm -rf d"), "Changed 25 files (25 deleted)", "undoes it")
			s.OK(t, "restore_checkpoint", nil)
			holds(t, c, survey, before)
		})
	}
}

func TestAReplyPromisesNoUndoThatTheFullDiskWouldRefuse(t *testing.T) {
	c, fill, free := smallDisk(t)
	c.Sh(t, "cd /work; printf 0 | tee a b")
	s := c.Stdio(t, "--root=/work", "--shell", "--state-dir=/small/state")
	shell(t, s, "true")
	fill()
	c.Sh(t, "truncate -s -200K /small/filler")
	const warning = "cannot be undone until the checkpoints' disk has room"
	if notices := shell(t, s, "printf run > a"); !strings.Contains(notices, warning) || strings.Contains(notices, "undoes it") {
		t.Errorf("the command's notices are: %s", notices)
	}
	rig.Contains(t, write(t, s, "b", "written").String(), warning)
	s.Refused(t, "restore_checkpoint", rig.Args{"id": 1}, "RESTORE_INCOMPLETE")
	free()
	s.OK(t, "restore_checkpoint", rig.Args{"id": 1})
	holds(t, c, "cd /work; cat a b", "00")
}
