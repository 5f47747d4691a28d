package checkpoint

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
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

func TestARepositoryThatCameAndWentLeavesNoTrace(t *testing.T) {
	a := inRepository(t, Options{StateDir: t.TempDir()})
	netChange := func(want ...string) {
		t.Helper()
		changes, err := a.Changes(t.Context(), "", nil)
		rootstest.Must(t, err)
		got := changes.Git
		for _, f := range changes.Files {
			got = append(got, f.Verb+" "+f.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the net change is %q, want %q", got, want)
		}
	}
	says(t, a.command("git init -q new; git config a.b c"), "cannot be undone: new/.git/ (created; git directory)", "undoes what is covered")
	netChange("modified git's config and hooks", "created git's directory in new", "created new/")
	a.command("rm -rf new")
	netChange("modified git's config and hooks")
	says(t, a.undo(Request{To: "0", Git: true}), "Undid")
}

func TestAnUndoOfFilesDoesNotPassOverADeletedRepository(t *testing.T) {
	a := inRepository(t, Options{StateDir: t.TempDir()})
	a.command("echo good > f")
	a.command("rm -rf .git")
	says(t, a.undo(Request{}), "Could undo nothing of checkpoint 2", "git's directory (to put that back, repeat this with id 2 and ")
	a.sh("grep good f")
	if report := a.undo(Request{To: "1"}); !strings.Contains(report, "repeat this with ") || strings.Contains(report, "with id") {
		t.Errorf("a point cannot be repeated with an id, but the report is:\n%s", report)
	}
}

func TestAnUndoLeavesHeadOnNoMissingBranch(t *testing.T) {
	for _, c := range []struct{ step, later, item string }{
		{"git branch new", "git switch -q new", "branch new"},
		{"git branch new", "git worktree add -q linked new", "branch new"},
		{"git switch -qc new", "git branch -qD main; git branch other", "HEAD"},
	} {
		a := inRepository(t, Options{StateDir: t.TempDir()})
		a.command(c.step)
		a.git(c.later)
		says(t, a.refused(Request{Git: true}, Conflict), "git's "+c.item+" (HEAD would be left on a branch that does not exist)")
	}
	a := inRepository(t, Options{StateDir: t.TempDir()})
	a.git("git update-ref -d HEAD")
	a.command("git commit -qm first")
	says(t, a.undo(Request{Git: true}), "Undid", "git's branch main")
}

// A goroutine that exits in a restore leaves the store as a killed agent does.
func TestARestoreThatDiesAfterAnyRunOfGitCanBeFinished(t *testing.T) {
	const describe = "(git status; git for-each-ref; git stash list --format='%H %gs'; git ls-files -s; git fsck --no-dangling)"
	for _, mistake := range []string{
		"git reset -q --hard; git stash drop -q; git switch -qc new HEAD~; git branch -qD other; git reflog expire --expire=now --all; git gc -q --prune=now",
		"rm -rf .git",
	} {
		a := inRepository(t, Options{StateDir: t.TempDir()})
		a.git("git switch -qc other; echo other > f; save; git switch -q main; echo main > f; save; for n in 1 2; do echo $n > f; git stash -q; done; git merge other || true")
		want := filepath.Join(t.TempDir(), "want")
		a.git(describe + " > " + want)
		for fatalRun, finished := 1, false; !finished; fatalRun++ {
			a.command(mistake)
			steps, err := a.store.heads()
			rootstest.Must(t, err)
			request := Request{ID: steps[len(steps)-1].ID, Git: true}
			runs, options, ended := 0, a.options, make(chan struct{})
			options.RunGit = func(ctx context.Context, run GitCommand) error {
				err := a.options.RunGit(ctx, run)
				if runs++; runs == fatalRun {
					runtime.Goexit()
				}
				return err
			}
			victim := agentIn(t, a.Workspace, options)
			go func() {
				defer close(ended)
				_, _ = victim.Restore(t.Context(), request) // What it leaves is checked below.
				finished = true
			}()
			<-ended
			t.Logf("%.12s: run %d", mistake, fatalRun)
			// The stash is a ref and a log, which cannot be written at once.
			conflicts, err := a.Conflicts(t.Context(), request)
			rootstest.Must(t, err)
			request.Force = len(conflicts) == 1 && conflicts[0].Name == "git's stash"
			a.undo(request)
			a.git(describe + " | diff " + want + " -")
		}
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
	a := inRepository(t, Options{StateDir: dirOnAnotherFileSystem(t), MaxBytes: 300_000})
	says(t, a.command("git commit -q --allow-empty -m more"), "only until git prunes them")
	says(t, a.command("rm -rf .git"), "cannot be undone: git's objects (deleted; too large)")
	says(t, a.refused(Request{Git: true}, Incomplete), "git's branch main (git no longer has the objects")
}
