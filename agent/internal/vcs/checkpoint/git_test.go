package checkpoint

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
)

// inRepository returns an agent in a repository with one commit.
func inRepository(t *testing.T, options Options) *agent {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	options.RunGit = func(ctx context.Context, run GitCommand) error {
		cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir", run.GitDir}, run.Args...)...)
		cmd.Dir, cmd.Stdin = run.Worktree, strings.NewReader(run.Stdin)
		return cmd.Run()
	}
	a := agentIn(t, rootstest.New(t, roots.Policy{}, nil), options)
	a.git("git init -qb main; git config user.name t; git config user.email t@example.invalid; head -c 99999 /dev/urandom > old; save; git rm -q old; echo 0 > f; save; git gc -q")
	return a
}

func TestGitsStateOutlastsMergedStepsAndSweeps(t *testing.T) {
	for _, watches := range []int{-1, 1000} {
		a := inRepository(t, Options{StateDir: t.TempDir(), MaxSteps: 1, MaxWatches: watches})
		a.git("git tag start; git switch -qc lost; echo lost > g; save; git switch -q main; git gc -q")
		a.command("git branch -qD lost; git reflog expire --expire=now --all; git gc -q --prune=now")
		a.command("echo 1 > f; git commit -qam 1; git gc -q")
		end := a.job("sleep") // The index then follows each restore.
		a.command("git tag more; git commit -q --allow-empty -m 2; git gc -q")
		a.undo(Request{Git: true})
		end()
		a.command("rm -rf .git")
		steps, err := a.store.heads()
		rootstest.Must(t, err)
		if len(steps) != 5 {
			t.Fatalf("the steps are %q", a.summaries())
		}
		_, err = a.mergeOldest(steps, len(steps), 1, false)
		rootstest.Must(t, err)
		rootstest.Must(t, a.sweep())
		a.undo(Request{To: "0", Git: true})
		a.git(`git fsck; git show lost:g; test "$(git describe --tags)$(git status -s)" = start`)
	}
}

func TestASweepKeepsOnlyThePacksThatHoldWhatGitHasPruned(t *testing.T) {
	a := inRepository(t, Options{StateDir: t.TempDir()})
	for n := range 3 {
		a.command(fmt.Sprintf("echo 1%d > f; git commit -qam more; git gc -q", n))
	}
	rootstest.Must(t, a.sweep())
	if packs, _ := filepath.Glob(a.store.join(mirrorsDir, "*/pack/*.pack")); len(packs) != 1 {
		t.Errorf("the mirror has the packs %q", packs)
	}
}

func TestObjectsThatAreTooLargeToCopyAreNamed(t *testing.T) {
	state, err := os.MkdirTemp("/dev/shm", "") //nolint:usetesting // It must be on another file system.
	rootstest.Must(t, err)
	t.Cleanup(func() { rootstest.Must(t, os.RemoveAll(state)) })
	a := inRepository(t, Options{StateDir: state, MaxBytes: 300_000})
	says(t, a.command("git commit -q --allow-empty -m more"), "only until git prunes them")
	says(t, a.command("rm -rf .git"), "cannot be undone: git's objects (deleted; too large)")
	says(t, a.refused(Request{Git: true}, Incomplete), "git's branch main (git no longer has the objects")
}
