package clone

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// thisMachine runs a workspace's commands without a container. Only the tests write to these clones.
type thisMachine struct{ guest.Route }

func (thisMachine) Run(ctx context.Context, c guest.Command) (int, error) {
	return program.Run(ctx, program.Call{Path: c.Argv[0], Args: c.Argv[1:], Dir: c.Dir, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr})
}

// fixture is a user's checkout and a store.
type fixture struct {
	*testing.T
	store    Store
	checkout string
}

func newFixture(t *testing.T, script string) fixture {
	config := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(config, []byte("[user]\nname = Test User\nemail = user@example.test\n"), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	checkout, err := Resolve(t.TempDir())
	must(t, err)
	f := fixture{t, Store{Dir: t.TempDir()}, checkout}
	f.sh(checkout, "git init --quiet --initial-branch=main\n"+script)
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f fixture) sh(dir, script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr = dir, f.Output()
	output, err := cmd.Output()
	must(f.T, err)
	return strings.TrimRight(string(output), "\n")
}

func (f fixture) expect(what, got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

func (f fixture) private(from string) string {
	f.Helper()
	source, err := ParsePrivate(from, "")
	must(f.T, err)
	folder, err := f.store.Make(f.Context(), strings.ReplaceAll(source.Origin.Branch, "/", "-"), *source.Origin, io.Discard)
	must(f.T, err)
	return folder
}

func (f fixture) work(folder string) *Work {
	f.Helper()
	baseline, err := f.store.Baseline(folder)
	must(f.T, err)
	work, err := baseline.Receive(f.Context(), guest.Guest{Route: thisMachine{}}, folder)
	must(f.T, err)
	f.Cleanup(func() { must(f.T, work.Close()) })
	return work
}

// changed lists the changed files as "STATUS PATH", with a comma between them.
func (f fixture) changed(folder string) string {
	f.Helper()
	summary, err := f.work(folder).Summary(f.Context())
	must(f.T, err)
	var files []string
	for _, file := range summary.Files {
		files = append(files, string(file.Status)+" "+file.Path)
	}
	return strings.Join(files, ", ")
}

func (f fixture) apply(folder string) error {
	work := f.work(folder)
	to, err := f.store.CheckoutFor(f.Context(), work)
	must(f.T, err)
	_, err = work.Apply(f.Context(), to, nil)
	return err
}

const (
	someFiles = "mkdir src; for f in a b c d src/e; do seq 20 | sed \"s|^|$f|\" >$f; done; echo '*.log' >.gitignore; git add .; git commit -qm Begin\n"
	// everyFile describes each file's name, time and content, those of .git included.
	everyFile = "find . -type f -printf '%p %T@ ' -exec cksum {} ';' | sort"
)

func TestAPrivateCloneStartsWithTheUncommittedChangesAndLeavesThemOutOfItsWork(t *testing.T) {
	f := newFixture(t, someFiles+`echo staged >>a; git add a; echo unstaged >>a; rm b; git mv c moved; git rm -q --cached d; chmod +x src/e
		printf '\0\1' >src/binary; ln -s /etc/hosts link; echo odd >"$(printf 'odd\n\377')"; echo secret >private.log; echo soon >soon; git add -N soon`)
	before := f.sh(f.checkout, everyFile)
	folder := f.private(filepath.Join(f.checkout, "src"))
	f.expect("the user's repository", f.sh(f.checkout, everyFile), before)

	const describe = "git diff --cached; cat a d soon src/binary odd*; readlink link; test -x src/e; test ! -e b"
	f.expect("the clone", f.sh(folder, describe+"; test ! -e private.log"), f.sh(f.checkout, describe))
	f.expect("the work at first", f.changed(folder), "")
	if !f.work(folder).Saved().Files {
		t.Error("the user's own changes count as unsaved work")
	}

	// The starting point does not depend on anything in the clone.
	f.sh(folder, "echo model >>a; git add -A; git commit -q --amend -m Rewritten; git update-ref -d refs/bulkhead/start; git gc -q --prune=now; echo >new")
	f.expect("the work", f.changed(folder), "modified a, added new")
	must(t, f.apply(folder))
	f.expect("the merged file", f.sh(f.checkout, "tail -n 3 a"), "staged\nunstaged\nmodel")
}

func TestAPrivateCloneCanBeMadeOfAnyCheckout(t *testing.T) {
	for name, script := range map[string]string{
		"no commits":      "echo one >a; git add a; echo two >b",
		"detached":        someFiles + "git switch -q --detach; git commit -q --allow-empty -m Apart; echo >>a",
		"shallow":         someFiles + "git commit -q --allow-empty -m Second; git rev-parse HEAD >.git/shallow; echo >>a",
		"in a conflict":   someFiles + "git switch -qc side; echo 1 >a; git commit -qam Side; git switch -q main; echo 2 >a; git commit -qam Main; git merge side >/dev/null || :",
		"CRLF":            someFiles + `git config core.autocrlf true; rm a; git checkout -q a; printf 'more\r\n' >>a`,
		"file for folder": someFiles + "rm -r src b; echo >src; mkdir b; echo >b/inside",
		"SHA-256":         "rm -rf .git; git init -q --object-format=sha256\n" + someFiles + "echo >>a",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, script)
			folder := f.private(f.checkout)
			f.expect("the clone's file", f.sh(folder, "cat a"), f.sh(f.checkout, `tr -d '\r' <a`))
			f.sh(folder, "echo new >new")
			f.expect("the work", f.changed(folder), "added new")

			work := f.work(folder)
			to, err := f.store.CheckoutFor(t.Context(), work)
			must(t, err)
			branch, err := work.TakeBranch(t.Context(), to, "name")
			must(t, err)
			must(t, f.apply(folder))
			f.expect("what was taken", f.sh(f.checkout, "git show "+branch.Name+`:new; tr -d '\r' <new`), "new\nnew")
		})
	}
}

func TestAFolderThatIsUsedInPlaceCountsFromItsStart(t *testing.T) {
	for name, script := range map[string]string{"a repository": someFiles + "echo >>b", "a plain folder": "rm -rf .git; echo >a"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, script)
			baseline, err := f.store.NewBaseline(t.Context(), f.checkout)
			must(t, err)
			first, err := baseline.Receive(t.Context(), guest.Guest{Route: thisMachine{}}, f.checkout)
			must(t, err)
			must(t, first.Close())
			f.sh(f.checkout, "echo more >>a; echo new >new")
			f.expect("the work", f.changed(f.checkout), "modified a, added new")
		})
	}
}

func TestApplyingAgainFollowsBothTheWorkAndTheUser(t *testing.T) {
	f := newFixture(t, someFiles)
	folder := f.private(f.checkout)
	f.sh(folder, "echo first >>a; echo first >>b; echo first >>c")
	must(t, f.apply(folder))
	f.sh(folder, "sed -i s/first/second/ a; git checkout -q b")
	f.sh(f.checkout, "git checkout -q c; sed -i 1s/^/mine/ a")
	must(t, f.apply(folder))
	f.expect("the files", f.sh(f.checkout, "head -n 1 a; tail -qn 1 a b c"), "minea1\nsecond\nb20\nfirst")
}

func TestApplyNeverReplacesAnIgnoredFile(t *testing.T) {
	for _, c := range []struct{ mine, work, blocked string }{
		{"echo mine >x.log", "echo new >x.log; git add -f x.log", "x.log"},
		{"echo mine >x.log", "mkdir x.log; echo new >x.log/y; git add -f x.log", "x.log"},
		{"echo mine >src/x.log", "rm -r src; echo new >src", "src/x.log"},
		{"ln -s src x.log", "mkdir x.log; echo new >x.log/y; git add -f x.log", "x.log"},
	} {
		f := newFixture(t, someFiles+c.mine)
		folder := f.private(f.checkout)
		f.sh(folder, "echo more >>a; "+c.work)
		if err := f.apply(folder); fault.CodeOf(err) != Conflict || !strings.Contains(err.Error(), `"`+c.blocked+`"`) {
			t.Errorf("after %q: got %v", c.work, err)
		}
		f.expect("the changes", f.sh(f.checkout, "git status --porcelain"), "")
	}
}

// answering is a workspace that runs this script in place of the one that it is given.
type answering struct {
	thisMachine
	script string
}

func (a answering) Run(ctx context.Context, c guest.Command) (int, error) {
	c.Argv = []string{"sh", "-ec", a.script}
	return a.thisMachine.Run(ctx, c)
}

func TestASnapshotThatIsNotSoundIsRefusedAndLeavesNothing(t *testing.T) {
	f := newFixture(t, someFiles)
	folder := f.private(f.checkout)
	baseline, err := f.store.Baseline(folder)
	must(t, err)
	const header = `printf '\0%s\0\0\0' "$tree"; `
	before := f.sh(folder+".git", everyFile)
	for script, want := range map[string]fault.Code{
		"echo nonsense":                                         program.Failed,
		"tree=--output=x; " + header:                            program.Failed,
		"head -c 20000000 /dev/urandom | tr -d '\\0'":           program.Failed,
		"tree=$(git write-tree); " + header + "echo not a pack": fault.Denied,
		"echo >new; git add new; tree=$(git write-tree); " + header + "echo $tree | git pack-objects -q --stdout": fault.Denied,
		`tree=$(git write-tree); for _ in $(seq 9); do tree=$(seq 10 | sed "s/^/040000 tree $tree\t/" | git mktree); done; ` +
			header + "echo $tree | git pack-objects -q --revs --stdout": fault.TooLarge,
	} {
		if _, err := baseline.Receive(t.Context(), guest.Guest{Route: answering{script: script}}, folder); fault.CodeOf(err) != want {
			t.Errorf("%s: got %v, want %s", script, err, want)
		}
	}
	f.expect("the baseline", f.sh(folder+".git", everyFile), before)
}

func TestRisksNameWhatCanReachTheHostAndNothingElse(t *testing.T) {
	f := newFixture(t, `mkdir web lib; echo '{"scripts": {"test": "a"}}' | tee web/package.json >lib/package.json; echo >old.sh; chmod +x old.sh; `+someFiles)
	folder := f.private(f.checkout)
	f.sh(folder, `mkdir -p .VSCode .github/workflows; echo 1 >.VSCode/tasks.json; echo 2 >.github/workflows/ci.yml; echo 3 >src/CLAUDE.md; echo 4 >.devcontainer.json
		printf '\357\273\277{"version": "2", "scripts": {"test": "a"}}' >lib/package.json
		echo '{"scripts": {"test": "b"}, "Scripts": {"test": "a"}}' >web/package.json
		chmod +x a; echo more >>old.sh; echo more >>b
		ln -s ../b src/inside; ln -s .. src/top; ln -s src/top/../x through; ln -s /etc absolute; ln -s .git/config settings; ln -s loop loop`)
	review, err := f.work(folder).Review(t.Context(), nil)
	must(t, err)
	var got []string
	for _, risk := range review.Risks {
		got = append(got, risk.Path+": "+risk.Reason)
	}
	f.expect("the risks", strings.Join(got, "\n"), `.VSCode/tasks.json: editor settings
.devcontainer.json: dev container settings
.github/workflows/ci.yml: CI settings
a: new executable
absolute: link that leaves the project, to "/etc"
loop: link that leaves the project, to "loop"
settings: link that leaves the project, to ".git/config"
src/CLAUDE.md: agent instructions
through: link that leaves the project, to "src/top/../x"
web/package.json: package scripts`)
}
