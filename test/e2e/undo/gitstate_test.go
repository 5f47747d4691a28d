package undo

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

const (
	// history has two branches that conflict in a, a third that does not, a tag and two stashes.
	history = `git init -qb main; git config user.name t; git config user.email t@example.com
		save() { echo $2 > $1; git add $1; git commit -qm $2; }
		save a 1; git branch clean; git switch -qc other; save a theirs; git switch -q clean; save c 1
		git switch -q main; save a ours; save b 1; git tag -am tagged v1
		for n in 1 2; do echo stash $n > b; git stash -q; done`
	prune = "git reflog expire --expire=now --all; git gc -q --prune=now"
)

func newRepository(t *testing.T) workspace {
	rig.Apt(t, "git", "git")
	w := newWorkspace(t, nil)
	w.sh(history)
	return w
}

// gitState is what git itself says of a repository. It fails if an object is missing.
func (w workspace) gitState(dir string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", `cd `+dir+`; test -e .git; git fsck --no-dangling --no-progress --no-reflogs 2>&1
		git status | grep -v '^HEAD detached'; git for-each-ref; git rev-parse HEAD; git stash list --format='%H %gs'; git ls-files -st; git diff; git config --local -l`)
	cmd.Dir, cmd.Env = w.root, w.env
	return rig.Output(w.t, cmd)
}

func (w workspace) wantGitState(dir, want string) {
	w.t.Helper()
	if got := w.gitState(dir); got != want {
		w.t.Fatalf("git says\n%s\nwant\n%s", got, want)
	}
}

var withGit = rig.Args{"git": true}

func TestWhatGitDidCanBeUndoneAndRedone(t *testing.T) {
	w := newRepository(t)
	s := w.agent()
	// Each script starts from what the one before it left.
	for _, line := range []string{
		"echo new > d; git add d; git commit -qm d",
		"git commit -q --amend -m amended",
		"git reset -q --hard HEAD~",
		"git checkout -q --detach other",
		"git checkout -qb a/b main",
		"git switch -q main; git branch -qD a/b; git branch -qt a",
		"git stash drop -q stash@{1}",
		"git merge other || true",
		"git merge --abort",
		"git rebase other || true",
		"echo both > a; git add a; GIT_EDITOR=true git rebase --continue",
		"git merge -q --no-edit clean",
		"git stash drop -q; git branch -qD a other; git tag -d v1; git reset -q --hard clean; " + prune,
	} {
		t.Log(line)
		before := w.gitState(".")
		rig.Contains(t, shell(t, s, line), "git: true")
		after := w.gitState(".")
		for _, want := range []string{before, after} {
			begins(t, s.OK(t, "restore_checkpoint", withGit).Text, "Undid")
			w.wantGitState(".", want)
		}
	}
}

func TestARestoredMergeCanBeAbortedAndRunsNoProgramOfTheRepository(t *testing.T) {
	w := newRepository(t)
	before := w.gitState(".")
	w.sh("git merge other || true")
	s := w.agent()
	shell(t, s, "git reset -q --hard")
	w.sh(`cp .git/config .git/plain; git config filter.f.clean 'touch ran; cat'; echo '* filter=f' > .git/info/attributes
		for hook in reference-transaction post-index-change; do printf '#!/bin/sh\ntouch ran' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done`)
	rig.Contains(t, w.undo("--git"), "Undid", "git's merge or rebase in progress")
	w.sh("test ! -e ran; rm .git/hooks/*; mv .git/plain .git/config; git merge --abort")
	w.wantGitState(".", before)
}

func TestADeletedRepositoryComesBack(t *testing.T) {
	for _, otherMount := range []bool{false, true} {
		w := newRepository(t)
		w.sh("git gc -q; git worktree add -q linked other; mkdir nested; cd nested; " + history)
		if otherMount {
			state, err := os.MkdirTemp("/dev/shm", "") //nolint:usetesting // It must be on another file system.
			rig.Must(t, err)
			t.Cleanup(func() { rig.Must(t, os.RemoveAll(state)) })
			w.env = append(w.env, "BULKHEAD_STATE_DIR="+state)
		}
		before := map[string]string{".": "", "linked": "", "nested": ""}
		for dir := range before {
			before[dir] = w.gitState(dir)
		}
		s := w.agent()
		shell(t, s, "git -C linked commit -q --allow-empty -m more; git -C nested branch -qD other")
		if notices := shell(t, s, "rm -rf .git nested"); strings.Contains(notices, "cannot be undone") {
			t.Errorf("the notices are: %s", notices)
		}
		begins(t, w.undo("1", "--git"), "Undid")
		for dir, want := range before {
			w.wantGitState(dir, want)
		}
	}
}

func TestALaterChangeToGitIsAConflict(t *testing.T) {
	w := newRepository(t)
	s := w.agent()
	shell(t, s, "git branch -qD other; git commit -q --allow-empty -m model")
	w.sh("git commit -q --allow-empty -m person")
	theirs := w.gitState(".")
	s.Refused(t, "restore_checkpoint", withGit, "CONFLICT", "git's branch main (changed since)")
	w.wantGitState(".", theirs)
	s.OK(t, "restore_checkpoint", rig.Args{"git": true, "skipConflicts": true})
	w.sh("git rev-parse other; git log -1 | grep person")
	s.OK(t, "restore_checkpoint", rig.Args{"git": true, "id": 1, "force": true})
	w.sh("test $(git rev-parse main) = $(git rev-parse v1^{}); git stash clear; " + prune)
	s.OK(t, "restore_checkpoint", withGit)
	w.sh("git log -1 | grep person")
}

func TestUndoingATurnPutsBackGitsStateUnlessToldNotTo(t *testing.T) {
	w := newRepository(t)
	w.env = append(w.env, "BULKHEAD_SHELL=true", "BULKHEAD_LISTEN="+rig.FreeAddress(t))
	t.Cleanup(func() { rig.Output(t, w.command("stop")) })
	rig.Output(t, w.command("start"))
	s := rig.Stdio(t, w.command("connect"))
	shell(t, s, "git tag earlier")
	before := w.gitState(".")
	prompt := w.command("hook", "claude")
	prompt.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": "UserPromptSubmit", "session_id": "1", "cwd": %q, "prompt": "Tidy up"}`, w.root))
	rig.Output(t, prompt)
	shell(t, s, "git reset -q --hard HEAD~")
	shell(t, s, "git branch -qD other; git stash drop -q")
	rig.Contains(t, w.undo("--turn", "--git=false"), "Could undo only part", "repeat this with --git")
	w.sh("test -e b; test -z $(git branch --list other)")
	begins(t, w.undo("--turn"), "Undid")
	w.wantGitState(".", before)
}

func TestOneStepAloneKeepsWhatWasStagedLater(t *testing.T) {
	w := newRepository(t)
	s := w.agent()
	shell(t, s, "echo x > a; echo y > b")
	if notices := shell(t, s, "touch a b; git status; git gc -q"); notices != "" {
		t.Errorf("git's own upkeep gives: %s", notices)
	}
	shell(t, s, "git add a")
	shell(t, s, "git add b")
	rig.Contains(t, w.undo("--dry-run"), "checkpoint 1 ", "Checkpoint 3 is newer, but changed only git's state; to undo it, give its id and --git.")
	w.undo("2", "--only", "--git")
	w.sh(`test "$(git status -s | xargs)" = "M a M b"; test $(git diff --cached --name-only) = b`)
}

func TestAPushIsNamedAndAFetchIsNoStep(t *testing.T) {
	w := newRepository(t)
	w.sh("echo remote > .git/info/exclude; git init -q --bare remote; git remote add origin remote; git push -q remote other")
	s := w.agent()
	if notices := shell(t, s, "git fetch -q --no-tags"); notices != "" {
		t.Errorf("a fetch gives: %s", notices)
	}
	rig.Contains(t, shell(t, s, "git commit -q --allow-empty -m more; git push -q origin main"), "cannot be undone: git's push to origin/main")
	rig.Contains(t, w.undo("--git"), "Could undo only part", "Not covered (1):\n  git's push to origin/main", "git's branch main")
	w.sh("test $(git rev-parse origin/main~) = $(git rev-parse main)")
}

func TestTheCodingSetRestoresGitButNotAnotherWorktreesBranch(t *testing.T) {
	main, linked := newRepository(t), newWorkspace(t, nil)
	main.sh("git worktree add -q " + linked.root + " other")
	s := linked.agent("--tools", "coding")
	s.OK(t, "shell", rig.Args{"command": "git commit -q --allow-empty -m mine; git -C " + main.root + " commit -q --allow-empty -m theirs"})
	begins(t, s.OK(t, "restore_checkpoint", nil).Text, "Undid")
	main.sh("test $(git log -1 --format=%s main) = theirs; test $(git log -1 --format=%s other~) = 1")
}

func TestWorktreesSubmodulesAndSparseCheckoutsAreCovered(t *testing.T) {
	w := newRepository(t)
	w.sh("git -c protocol.file.allow=always submodule -q add " + newRepository(t).root + " sub; git commit -qm sub")
	before, inner := w.gitState("."), w.gitState("sub")
	s := w.agent()
	for _, line := range []string{"git worktree add -qb new linked", "git -C sub reset -q --hard HEAD~", "git sparse-checkout set --no-cone /b", "rm -rf .git"} {
		t.Log(line)
		shell(t, s, line)
		begins(t, s.OK(t, "restore_checkpoint", withGit).Text, "Undid")
		w.wantGitState(".", before)
		w.wantGitState("sub", inner)
		w.sh("test $(git worktree list | wc -l) = 1")
	}
	rig.Contains(t, w.undo("--git"), "Could undo nothing", ".git/ (created; git directory)")
	w.wantGitState(".", before)
	rig.Contains(t, shell(t, s, "git update-index --split-index; git rm -q --cached a"), "git's index")
	rig.Contains(t, shell(t, s, "git rm -q --cached b"), "cannot be undone: git's index")
}
