package git

import (
	"strings"
	"testing"
)

// conflict leaves a.txt with conflict markers, and binary and removed in conflict without any.
const conflict = `printf '\0' >binary; echo one >removed; git add .; git commit -qm base
	git switch -qc other; echo theirs >a.txt; printf '\0theirs' >binary; git rm -q removed; git commit -qam theirs
	git switch -q main; echo ours >a.txt; printf '\0ours' >binary; echo ours >removed; git commit -qam ours
	! git merge other`

func TestACommitRefusesUnresolvedConflictsAndNamesTheFiles(t *testing.T) {
	f := newFixture(t, conflict)
	for _, commit := range []Commit{{Message: "m", All: true}, {Message: "m"}, {Message: "m", Files: []string{"."}}} {
		_, err := f.Commit(f.ctx, f.call, commit)
		expectFault(t, err, Conflict, ": a.txt, binary, removed.")
	}
	f.sh("echo resolved >a.txt")
	_, err := f.Commit(f.ctx, f.call, Commit{Message: "m", All: true})
	expectFault(t, err, Conflict, ": binary, removed.")

	f.ok(f.Add(f.ctx, f.call, []string{"binary", "removed"}))
	f.ok(f.Commit(f.ctx, f.call, Commit{Message: "merged", All: true}))
	f.expect("git show HEAD:a.txt; git log -1 --format=%s HEAD^2", "resolved\ntheirs")
}

func TestAConflictOutsideAMergeIsRefusedToo(t *testing.T) {
	f := newFixture(t, "echo stashed >a.txt; git stash -q; echo two >a.txt; git commit -qam second; ! git stash pop")
	_, err := f.Commit(f.ctx, f.call, Commit{Message: "m", Files: []string{"a.txt"}})
	expectFault(t, err, Conflict, "a.txt")
}

func TestStagingConflictMarkersIsPointedOut(t *testing.T) {
	f := newFixture(t, conflict)
	expectText(t, f.ok(f.Add(f.ctx, f.call, []string{"."})), "still hold conflict markers, and a commit would include them: a.txt.")
}

func TestAFailedCommitLeavesTheIndexAsItWas(t *testing.T) {
	for name, c := range map[string]struct{ setup, dir, file string }{
		"new files":                 {"mkdir d; echo new >d/new; echo changed >a.txt", "", "."},
		"from a subdirectory":       {"mkdir d; echo new >d/new", "d", "new"},
		"beside a staged change":    {"echo staged >a.txt; git add a.txt; echo later >a.txt; echo new >new", "", "new"},
		"staged for removal":        {"git rm -q --cached a.txt; echo changed >a.txt", "", "a.txt"},
		"a folder where a file was": {"rm a.txt; mkdir a.txt; echo new >a.txt/new", "", "a.txt/new"},
		"a nested repository":       {"git init -q inner; git -C inner commit -q --allow-empty -m inner", "", "inner"},
		"before the first commit":   {"git switch -q --orphan empty; echo new >new", "", "new"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, `printf '#!/bin/sh\necho no; exit 1' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; `+c.setup)
			const state = "git ls-files --stage; git status --short --branch"
			before := f.sh(state)
			f.call.Dir = c.dir
			commit := Commit{Message: "m", Files: []string{c.file}}
			out, err := f.Commit(f.ctx, f.call, commit)
			expectFault(t, err, Failed, "\nno\n")
			f.expect(state, before)
			expectText(t, strings.Join(out.Notices, ""), f.sh("git status --short --branch"))

			f.sh("rm .git/hooks/pre-commit")
			f.ok(f.Commit(f.ctx, f.call, commit))
		})
	}
}

func TestStatusNamesTheOperationInProgress(t *testing.T) {
	const diverge = `git switch -qc other; echo theirs >a.txt; git commit -qam theirs; touch b; git add b; git commit -qm more
		git switch -q main; echo ours >a.txt; git commit -qam ours; `
	for setup, operation := range map[string]string{
		"! git merge other":         "merge",
		"! git rebase other":        "rebase",
		"! git cherry-pick other~1": "cherry-pick",
		"! git revert other~1":      "revert",
		"! git cherry-pick main..other; echo both >a.txt; git commit -qam both": "cherry-pick",
	} {
		f := newFixture(t, diverge+setup)
		expectText(t, f.ok(f.Status(f.ctx, f.call, true)), "A "+operation+" is in progress.")
	}
}
