package undo

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

const twoCommits = "git init -q; git config user.name t; git config user.email t@example.com;" +
	"for n in 1 2; do echo $n > a; git add a; git commit -qm $n; done"

func TestAReplySaysWhenGitMustBeAskedFor(t *testing.T) {
	main := newWorkspace(t, nil)
	main.sh(twoCommits)
	linked := newWorkspace(t, nil)
	main.sh("git worktree add -qb linked " + linked.root)
	for _, w := range []workspace{main, linked} {
		s := w.agent()
		notices := shell(t, s, "git reset --hard HEAD~1")
		rig.Contains(t, notices, "git's branch ", "with git: true for git's part")
		report := s.OK(t, "restore_checkpoint", nil).Text
		begins(t, report, "Could undo only part of checkpoint 1")
		rig.Contains(t, report, "Left as they are (1):\n  git's index, git's branch ", "repeat this with id 1 and git: true")
		begins(t, shell(t, s, "git status; git checkout -- a"), "Changed 1 file (1 modified); restore_checkpoint with id 3 and only: true undoes it")
	}
}

func TestARestoreThatBringsNothingBackSaysSo(t *testing.T) {
	w := newWorkspace(t, nil)
	w.sh(twoCommits)
	s := w.agent()
	if notices := shell(t, s, "rm -rf .git"); !strings.Contains(notices, "Changed git's directory") {
		t.Errorf("the notices are: %s", notices)
	}
	begins(t, s.OK(t, "restore_checkpoint", nil).Text, "Could undo nothing of checkpoint 1")
	w.sh("test ! -e .git")
}

func TestOnlyGitSettingsThatCanRunCodeAreWarnedOf(t *testing.T) {
	w := newWorkspace(t, map[string]string{"nested/hooks/keep": "", "hooks/keep": ""})
	const setup = twoCommits + "; git config core.hooksPath hooks; git branch -qt x"
	w.sh(setup + "; cd nested; " + setup)
	s := w.agent()
	for _, dir := range []string{".", "nested"} {
		if notices := shell(t, s, "cd "+dir+"; git branch -D x; git branch -t y"); strings.Contains(notices, "Protected") {
			t.Errorf("deleting a branch in %s gives: %s", dir, notices)
		}
		rig.Contains(t, shell(t, s, "echo true > "+dir+"/hooks/pre-commit"), "Protected files changed")
		rig.Contains(t, write(t, s, dir+"/hooks/pre-push", "true").String(), "Protected files changed", "hooks/pre-push")
	}
}
