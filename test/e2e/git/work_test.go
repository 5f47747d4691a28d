package git_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"bulkhead/test/rig"
)

func TestADaysWorkOverARemoteWithAPassword(t *testing.T) {
	f := newFixture(t)
	url := f.remote()
	f.sh("mkdir work; git config --global credential.helper " + helper)
	s := f.agent("work")
	in := func(args rig.Args) rig.Args { args["cwd"] = "origin"; return args }

	s.OK(t, "git_clone", rig.Args{"url": url})
	rig.Contains(t, s.OK(t, "git_checkout_branch", in(rig.Args{"branch": "topic"})).Text, "Switched to a new branch 'topic'")
	f.sh("cd work/origin; echo changed >a.txt; echo new >'naïve [1].txt'; echo other >'naïve 1.txt'")
	rig.Contains(t, s.OK(t, "git_status", in(rig.Args{})).Text, "## topic\n", " M a.txt\n", `?? "naïve [1].txt"`)
	rig.Contains(t, s.OK(t, "git_diff", in(rig.Args{})).Text, "diff --git a/a.txt b/a.txt\n", "-one\n+changed\n")

	rig.Contains(t, s.OK(t, "git_add", in(rig.Args{"file": "naïve [1].txt"})).Text, "add 'naïve [1].txt'")
	lacks(t, s.OK(t, "git_diff", in(rig.Args{"staged": true})), "a.txt", "other")
	s.OK(t, "git_commit", in(rig.Args{"message": "--amend\n\n# $(not run)"}))
	s.OK(t, "git_commit", in(rig.Args{"message": "new file", "files": []string{"naïve 1.txt"}}))
	s.OK(t, "git_commit", in(rig.Args{"message": "the rest", "all": true}))
	s.Refused(t, "git_commit", in(rig.Args{"message": "again"}), "nothing to commit", "git_add")
	f.equal("git -C work/origin log -1 --format=%B HEAD~2", "--amend\n\n# $(not run)")
	rig.Contains(t, s.OK(t, "git_log", in(rig.Args{"args": "-n 2 --format='%s by %an' --stat main.."})).Text, "the rest by Tester", "naïve 1.txt")
	rig.Contains(t, s.OK(t, "git_log", in(rig.Args{"args": "--oneline a.txt"})).Text, "the rest", "first")
	rig.Contains(t, s.OK(t, "git_diff", in(rig.Args{"ref1": "main", "ref2": "topic", "paths": "a.txt"})).Text, "+changed")

	s.OK(t, "git_push", in(rig.Args{"remote": "origin"}))
	f.equal("git -C work/origin rev-parse --abbrev-ref @{upstream}; git -C origin.git log -1 --format=%s topic", "origin/topic\nthe rest")

	f.sh("cd repo; echo theirs >c.txt; git add .; git commit -qm theirs; git push -q origin main")
	s.OK(t, "git_pull", in(rig.Args{"remote": "origin", "branch": "main"}))
	f.equal("git -C work/origin log --format=%s", "the rest\nnew file\n--amend\ntheirs\nfirst")
	rig.Contains(t, s.OK(t, "git_checkout_branch", in(rig.Args{"branch": "main", "create": false})).Text, "Switched to branch 'main'")
}

func TestAMistakeIsAnsweredWithTheRightArgument(t *testing.T) {
	f := newFixture(t)
	f.sh("cd repo; echo changed >a.txt; git add a.txt")
	s := f.agent(".")
	in := func(args rig.Args) rig.Args { args["cwd"] = "repo"; return args }

	const meant = `Did you mean "a.txt"?`
	rig.Contains(t, s.OK(t, "git_diff", in(rig.Args{"staged": true, "paths": "repo/a.txt"})).String(), meant)
	rig.Contains(t, s.OK(t, "git_log", in(rig.Args{"args": "-- repo/a.txt"})).String(), meant)
	rig.Contains(t, s.Refused(t, "git_add", in(rig.Args{"files": "repo/a.txt"})).String(), meant)
	lacks(t, s.OK(t, "git_diff", in(rig.Args{"staged": true, "paths": "a.txt"})), "Did you mean")

	rig.Contains(t, s.OK(t, "git_diff", in(rig.Args{})).Text, "Set staged")
	s.Refused(t, "git_checkout_branch", in(rig.Args{"branch": "main"}), "create: false")
}

func TestARemoteThatWantsAPasswordFailsWithoutAsking(t *testing.T) {
	f := newFixture(t)
	url := f.remote()
	f.sh("printf '#!/bin/sh\\ntouch " + f.path("asked") + "\\n' >ask; chmod +x ask; git config --global core.askPass " + f.path("ask"))
	f.env = append(f.env, "SSH_ASKPASS="+f.path("ask"), "GIT_ASKPASS="+f.path("ask"))
	s := f.agent("repo", "--shell")
	for tool, args := range map[string]rig.Args{"git_push": {}, "git_pull": {"branch": "main"}, "git_clone": {"url": url}} {
		s.Refused(t, tool, args, "GIT_FAILED", "credential helper")
	}
	if f.exists("asked") || f.exists("repo/origin") {
		t.Error("something prompted, or a failed clone was left")
	}
}

func TestAPullThatConflictsIsAborted(t *testing.T) {
	f := newFixture(t)
	f.sh(`git clone -q repo mine; (cd repo; echo theirs >a.txt; git commit -qam theirs)
		cd mine; echo mine >a.txt; git commit -qam mine; echo untracked >note`)
	const snapshot = "cd mine; git rev-parse HEAD; git status --porcelain; git symbolic-ref HEAD; cat a.txt"
	before := f.sh(snapshot)
	s := f.agent("mine")
	s.Refused(t, "git_pull", nil, "GIT_CONFLICT", "a.txt", "aborted")
	f.equal(snapshot, before)
	rig.Contains(t, s.OK(t, "git_diff", rig.Args{"ref": "HEAD...FETCH_HEAD"}).Text, "+theirs")

	// A person's own unfinished rebase is not the tool's to abort.
	f.sh("cd mine; ! git rebase origin/main >/dev/null 2>&1")
	s.Refused(t, "git_pull", nil, "a rebase is in progress")
	rig.Contains(t, s.OK(t, "git_status", nil).String(), "UU a.txt", "A rebase is in progress")
	rig.Contains(t, s.OK(t, "git_diff", nil).Text, "+<<<<<<<", "+mine")
}

func TestReadingDisturbsNoCommit(t *testing.T) {
	f := newFixture(t)
	s := f.agent("repo")
	ctx, stop := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	defer reader.Wait()
	defer stop()
	var reading atomic.Bool
	reader.Go(func() {
		works := func(tool string) bool {
			reply, err := s.Try(ctx, tool, nil)
			return err == nil && !reply.IsError
		}
		for ctx.Err() == nil {
			if diff, status := works("git_diff"), works("git_status"); diff && status {
				reading.Store(true)
			}
		}
	})
	rig.Until(t, "both tools to answer", reading.Load)
	f.sh("cd repo; for i in $(seq 150); do touch -d @$i sub/b.txt; echo $i >a.txt; git commit -qam $i; done")
}

func TestAnOperationInProgressIsSeenInAReftableRepository(t *testing.T) {
	git := rig.Conda(t, "git=2.56.0", "git") // reftable needs 2.45
	f := newFixture(t)
	f.env = append(f.env, "PATH="+filepath.Dir(git)+":"+os.Getenv("PATH"))
	f.sh("git clone -q --ref-format=reftable repo mine; cd mine; for word in two three; do echo $word >a.txt; git commit -qam $word; done")
	s := f.agent("mine")
	for _, operation := range []string{"cherry-pick", "revert"} {
		lacks(t, s.OK(t, "git_status", nil), "in progress")
		f.sh("! git -C mine " + operation + " HEAD~1")
		rig.Contains(t, s.OK(t, "git_status", nil).String(), "A "+operation+" is in progress")
		s.Refused(t, "git_pull", nil, "a "+operation+" is in progress")
		s.Refused(t, "git_commit", rig.Args{"message": "m", "all": true}, "GIT_CONFLICT", "a.txt")
		f.sh("git -C mine " + operation + " --abort")
	}
}

func TestTwentyParallelAddsAllSucceed(t *testing.T) {
	f := newFixture(t)
	f.sh("cd repo; for i in $(seq 0 19); do echo $i >f$i; done")
	s := f.agent("repo")
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() {
			if reply, err := s.Try(t.Context(), "git_add", rig.Args{"files": []string{fmt.Sprint("f", i)}}); err != nil || reply.IsError {
				t.Errorf("%v: %s", err, reply.Text)
			}
		})
	}
	calls.Wait()
	f.equal("git -C repo diff --cached --name-only | wc -l", "20")
}

func TestAFailedCommitGivesGitsMessageAndTheState(t *testing.T) {
	for name, c := range map[string]struct{ setup, want string }{
		"hook":     {`printf '#!/bin/sh\necho lint says no; exit 1\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`, "lint says no"},
		"signer":   {"git config commit.gpgSign true; git config gpg.program false", "failed to sign"},
		"identity": {"git config --global --remove-section user; git config user.useConfigOnly true", "user.email"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sh("cd repo; mkdir -p .git/hooks; echo changed >a.txt; git add a.txt; " + c.setup)
			reply := f.agent("repo", "--shell").Refused(t, "git_commit", rig.Args{"message": "m"}, "GIT_FAILED", c.want)
			rig.Contains(t, reply.String(), "The repository is now:\n## main\nM  a.txt")
			f.equal("git -C repo log --format=%s", "first")
		})
	}
}

func TestAnIdentityInTheEnvironmentAndALocalCloneWork(t *testing.T) {
	f := newFixture(t)
	f.sh("git config --global --remove-section user")
	f.env = append(f.env, "GIT_AUTHOR_NAME=Env", "GIT_AUTHOR_EMAIL=env@example.com", "GIT_COMMITTER_NAME=Env", "GIT_COMMITTER_EMAIL=env@example.com")
	s := f.agent(".")
	s.OK(t, "git_clone", rig.Args{"url": "repo", "directory": "copies/one"})
	s.OK(t, "git_clone", rig.Args{"url": "file://" + f.path("repo") + "/", "cwd": "copies"})
	f.sh("echo changed >copies/repo/a.txt")
	s.OK(t, "git_commit", rig.Args{"message": "m", "all": true, "cwd": "copies/repo/sub"})
	f.equal("git -C copies/repo log -1 --format=%an; cat copies/one/a.txt", "Env\none")
}

func TestUnusualRepositoriesWork(t *testing.T) {
	for name, c := range map[string]struct{ setup, root string }{
		"linked worktree": {"git -C repo worktree add -q ../linked", "linked"},
		"submodule":       {"git init -q super; git -C super submodule add -q ../repo inner", "super/inner"},
		"superproject":    {"git init -q super; git -C super submodule add -q ../repo inner", "super"},
		"sparse":          {"git -C repo sparse-checkout set other", "repo"},
		"shallow":         {"git -C repo commit -q --allow-empty -m second; git clone -q --depth 1 file://$PWD/repo shallow", "shallow"},
		"unborn":          {"git init -q unborn", "unborn"},
		"SHA-256":         {"git init -q --object-format=sha256 modern", "modern"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sh(c.setup + "; echo new >" + c.root + "/new.txt")
			s := f.agent(c.root)
			rig.Contains(t, s.OK(t, "git_status", nil).Text, "?? new.txt")
			s.OK(t, "git_add", rig.Args{"files": []string{"new.txt"}})
			rig.Contains(t, s.OK(t, "git_diff", rig.Args{"staged": true}).Text, "+new")
			s.OK(t, "git_commit", rig.Args{"message": "made here"})
			rig.Contains(t, s.OK(t, "git_log", nil).Text, "made here")
		})
	}
}

func TestALongDiffComesInPagesThatAddUp(t *testing.T) {
	f := newFixture(t)
	f.sh("cd repo; seq -f 'line é %g' 1500 >a.txt")
	s := f.agent("repo", "--max-reply=4KiB")
	var whole strings.Builder
	for args := (rig.Args{}); ; {
		reply := s.OK(t, "git_diff", args)
		whole.WriteString(reply.Text)
		next := regexp.MustCompile(`offset (\d+)`).FindStringSubmatch(strings.Join(reply.Notices, ""))
		if next == nil {
			break
		}
		args["offset"] = next[1]
	}
	f.equal("git -C repo diff", strings.TrimSpace(whole.String()))
}

func TestWhatAPullDidToFilesCanBeUndone(t *testing.T) {
	f := newFixture(t)
	f.sh("git clone -q repo mine; cd repo; echo theirs >a.txt; git commit -qam theirs")
	s := f.agent("mine")
	s.OK(t, "git_pull", nil)
	f.equal("cat mine/a.txt", "theirs")
	s.OK(t, "restore_checkpoint", nil)
	f.equal("cat mine/a.txt", "one")
}

func TestAPullOverwritesNoIgnoredFile(t *testing.T) {
	for name, history := range map[string]string{
		"incoming":          "cd repo; echo theirs >local; git add local; git commit -qm theirs",
		"a folder's place":  "cd repo; mkdir local; echo theirs >local/file; git add local; git commit -qm theirs",
		"once tracked here": "git -C repo commit -q --allow-empty -m theirs; cd mine; touch local; git add local; git commit -qm in; git rm -q local; git commit -qm out",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sh("git clone -q repo mine; (" + history + "); cd mine; mkdir -p .git/info; echo local >.git/info/exclude; echo precious >local")
			s := f.agent("mine")
			s.Refused(t, "git_pull", nil, "would overwrite", "local")
			f.equal("cat mine/local; rm mine/local", "precious")
			s.OK(t, "git_pull", nil)
		})
	}
}

func TestNoSettingMakesAPushForceOrTakeOtherBranches(t *testing.T) {
	f := newFixture(t)
	f.sh(`git clone -q --bare repo origin.git; git clone -q origin.git mine; cd mine; git branch private
		git config remote.origin.push '+refs/heads/*:refs/heads/*'; git switch -qc feature origin/main`)
	s := f.agent("mine")
	s.OK(t, "git_push", nil)
	f.equal("git -C mine rev-parse --abbrev-ref @{upstream}; git -C origin.git branch --format='%(refname:short)'", "origin/feature\nfeature\nmain")
	f.sh("git -C mine commit -q --amend -m rewritten")
	s.Refused(t, "git_push", nil, "rejected")
	f.sh("git -C mine switch -q --detach")
	s.Refused(t, "git_push", nil, "no branch is checked out")
}

func TestLFSWorksWithTheShellOn(t *testing.T) {
	rig.Apt(t, "git-lfs", "git-lfs")
	f := newFixture(t)
	f.sh(`git lfs install --skip-repo; git clone -q --bare repo origin.git; git clone -q "file://$PWD/origin.git" mine
		cd mine; git lfs track '*.bin'; echo large >model.bin`)
	s := f.agent(".", "--shell")
	s.OK(t, "git_commit", rig.Args{"cwd": "mine", "message": "model", "files": "."})
	s.OK(t, "git_push", rig.Args{"cwd": "mine"})
	s.OK(t, "git_clone", rig.Args{"url": "origin.git", "directory": "copy"})
	f.equal("git -C origin.git show main:model.bin | grep ^size; cat copy/model.bin", "size 6\nlarge")
}
