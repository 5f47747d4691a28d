package undo

import (
	"maps"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestGitToolsThatChangeTheWorkTreeAreSteps(t *testing.T) {
	rig.Apt(t, "git", "git")
	w := newWorkspace(t, map[string]string{"origin/a": "first\n"})
	w.sh("git config --global user.name test; git config --global user.email test@example.invalid")
	w.sh("cd origin; git init -q -b main; " + commit + "; git switch -qc other; echo other > a; " + commit + "; git switch -q main")
	s := w.agent()
	workTree := func() picture {
		seen := w.picture()
		maps.DeleteFunc(seen, func(name, _ string) bool { return strings.Contains(name, "/.git") || name == "copy" })
		return seen
	}
	undoAndRedo := func(tool string, args rig.Args, wants ...string) {
		t.Helper()
		before := workTree()
		rig.Contains(t, s.OK(t, tool, args).String(), append(wants, "Changed 1 file")...)
		if newest := checkpoints(t, s)[0]; newest.Tool != tool {
			t.Fatalf("after %s the newest checkpoint is %+v", tool, newest)
		}
		s.OK(t, "restore_checkpoint", nil)
		if undone := workTree(); !maps.Equal(undone, before) {
			t.Fatalf("undoing %s left %q, want %q", tool, undone, before)
		}
		s.OK(t, "restore_checkpoint", nil)
	}
	undoAndRedo("git_clone", rig.Args{"url": w.root + "/origin", "directory": "copy"}, "copy/.git/ (created; git directory)")
	w.sh("cd origin; echo {} > .mcp.json; " + commit)
	undoAndRedo("git_pull", rig.Args{"cwd": "copy"}, "Protected files changed: copy/.mcp.json")
	w.sh("cd copy; printf '#!/bin/sh\necho hook > b' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit; echo second > a")
	undoAndRedo("git_commit", rig.Args{"cwd": "copy", "message": "second", "all": true})
	w.sh("cd origin; git reset -q --hard HEAD~")
	undoAndRedo("git_checkout_branch", rig.Args{"cwd": "origin", "branch": "other", "create": false})
}

func TestTheGitToolsCanBeUndoneWithTheShellOff(t *testing.T) {
	rig.Apt(t, "git", "git")
	w := newWorkspace(t, map[string]string{"a": "0"})
	w.sh(twoCommits + "; echo 3 > a")
	before := w.gitState(".")
	s := rig.Stdio(t, w.command("stdio"))
	s.OK(t, "git_add", rig.Args{"files": []string{"a"}})
	s.OK(t, "git_checkout_branch", rig.Args{"branch": "new"})
	s.OK(t, "git_commit", rig.Args{"message": "third"})
	begins(t, s.OK(t, "restore_checkpoint", rig.Args{"id": 1, "git": true}).Text, "Undid checkpoints 1 to 3")
	w.wantGitState(".", before)
}
