package git_test

import (
	"testing"

	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

func TestWithoutGitTheFallbackServesStatusLogAndClone(t *testing.T) {
	f := newFixture(t)
	f.sh("cd repo; git commit -q --allow-empty -m second; echo changed >a.txt; echo new >'sub/new file'; echo secret >.env")
	c := rig.Start(t, rig.Spec{Image: rig.BusyBox(t), Workspace: f.dir, User: "1000:1000"})
	s := c.Stdio(t)

	status := s.OK(t, "git_status", rig.Args{"cwd": "repo"})
	rig.Contains(t, status.String(), "## main\n M a.txt\n?? \"sub/new file\"\n", "fallback")
	lacks(t, status, ".env")
	log := s.OK(t, "git_log", rig.Args{"cwd": "repo", "args": "--oneline -1"})
	rig.Contains(t, log.String(), " second\n", "fallback")
	lacks(t, log, "first")
	rig.Contains(t, s.OK(t, "git_log", rig.Args{"cwd": "repo", "args": "HEAD~1"}).Text, "Author: Tester", "first")
	s.Refused(t, "git_log", rig.Args{"cwd": "repo", "args": "-p"}, "GIT_MISSING")
	s.Refused(t, "git_commit", rig.Args{"cwd": "repo", "message": "m", "all": true}, "GIT_MISSING", "install git")

	rig.Contains(t, s.OK(t, "git_clone", rig.Args{"url": "repo", "directory": "copy"}).String(), "fallback")
	s.Refused(t, "git_clone", rig.Args{"url": "repo", "directory": "copy"}, "ALREADY_EXISTS")
	s.Refused(t, "git_clone", rig.Args{"url": "http://127.0.0.1:1/r.git", "directory": "new/clone"}, "GIT_FAILED")
	rig.Contains(t, c.Sh(t, "echo $(ls) $(cat copy/a.txt copy/sub/b.txt)"), "copy repo one two")

	inner := c.Stdio(t, "--root", "repo/sub")
	lacks(t, inner.OK(t, "git_status", nil), "a.txt", "sub/")
	lacks(t, inner.OK(t, "git_log", nil), "second")
}

func TestARepositoryOfAnotherUserNamesTheFix(t *testing.T) {
	c := rig.Start(t, rig.Spec{Image: rig.Debian(t), User: "1000:1000"})
	rig.Output(t, c.CommandAs("root", "git", "init", "-q", "theirs"))
	s := c.Stdio(t)
	const fix = "git config --global --add safe.directory /work/theirs"
	for _, tool := range []string{"git_status", "git_diff", "git_log"} {
		lacks(t, s.Refused(t, tool, rig.Args{"cwd": "theirs"}, fix+"\n"), "usage")
	}
	c.Sh(t, fix)
	s.OK(t, "git_diff", rig.Args{"cwd": "theirs"})
}

// On Docker Desktop's mounts, root owns the files and anyone may write to them.
func TestARootOfAnotherUserIsTrustedAndNothingElseIs(t *testing.T) {
	c := rig.Start(t, rig.Spec{Image: rig.Debian(t), User: "1000:1000"})
	c.Sh(t, "git config --global user.name Tester; git config --global user.email tester@example.com")
	rig.Output(t, c.CommandAs("root", "sh", "-ec", "umask 0; chown 0:0 .; chmod 777 .; git init -q; git init -q /srv/other; echo new >new"))
	c.Stdio(t).OK(t, "git_commit", rig.Args{"message": "first", "files": "new"})

	s := c.Stdio(t, "--shell")
	rig.Contains(t, s.OK(t, "shell_exec", rig.Args{"command": "git log --format=%s", "timeout": 60_000}).Text, `"stdout":"first\n"`)
	rig.Contains(t, s.OK(t, "shell_exec", rig.Args{"command": "git -C /srv/other status", "timeout": 60_000}).Text, "dubious ownership")
	rig.Contains(t, rig.Run(t, c.Command("git", "status")).Stderr, "dubious ownership") // no config was written
}

// Here, unlike in a temporary directory, the sandbox would refuse the write
// unless the linked git directory were granted.
func TestALinkedWorktreeCommitsUnderTheSandbox(t *testing.T) {
	c := rig.Start(t, rig.Spec{Image: rig.Debian(t), User: "1000:1000"})
	c.Sh(t, `git config --global user.name Tester; git config --global user.email tester@example.com
		git init -q main && git -C main commit -q --allow-empty -m first && git -C main worktree add -q ../linked && echo new >linked/new`)
	s := c.Stdio(t, "--root", "linked", "--sandbox=require", "--shell")
	s.OK(t, "git_commit", rig.Args{"message": "second", "files": "new"})
	rig.Contains(t, s.OK(t, "shell_exec", rig.Args{"command": "touch ../main/file", "timeout": 60_000}).Text, "Permission denied")
}

func TestAHookRunsUnderTheSandboxAndTheGuard(t *testing.T) {
	t.Parallel()
	c := loads.Container(t, rig.Debian(t), "256m", nil)
	c.Sh(t, `git init -q; git config user.name Tester; git config user.email tester@example.com; echo new >new
		install -D /dev/null .git/hooks/pre-commit`)
	s := c.Stdio(t, "--shell", "--sandbox=require")
	commit := rig.Args{"message": "m", "files": "new"}
	c.Sh(t, "echo 'touch ~/outside' >.git/hooks/pre-commit")
	s.Refused(t, "git_commit", commit, "GIT_FAILED", "--writable")
	c.Sh(t, "echo 'load -mib 2048 -over 4s' >.git/hooks/pre-commit")
	s.Refused(t, "git_commit", commit, "GIT_FAILED", "It printed nothing", "The memory guard stopped")
	if got := rig.Run(t, c.Command("bulkhead", "run", "git", "commit", "-am", "m")); got.Code != 137 {
		t.Error(got)
	}
	// Neither stop has left git's lock behind.
	c.Sh(t, "rm .git/hooks/pre-commit")
	s.OK(t, "git_commit", commit)
}

func TestACommitIsSignedUnderTheSandbox(t *testing.T) {
	rig.Apt(t, "gnupg", "gpg-agent")
	c := rig.Start(t, rig.Spec{Image: rig.Compilers(t, "gpg"), User: "1000:1000", Flags: []string{"--init"}})
	c.Sh(t, `git config --global user.name Tester; git config --global user.email tester@example.com; git config --global commit.gpgSign true
		gpg --batch --passphrase '' --quick-generate-key 'Tester <tester@example.com>' ed25519 && gpgconf --kill all && git init -q && echo new >new`)
	s := c.Stdio(t, "--sandbox=require")
	s.OK(t, "git_commit", rig.Args{"message": "signed", "files": "new"})
	c.Sh(t, "git verify-commit HEAD")
}
