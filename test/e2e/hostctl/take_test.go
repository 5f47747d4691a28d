package hostctl

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bulkhead/test/rig"
)

// withClone returns a machine in a new repository, and the name of a clone of it on the branch work.
func withClone(t *testing.T, script string) (*machine, string) {
	t.Helper()
	m := newMachine(t, rig.Offline).with("GIT_LFS_SKIP_SMUDGE=1")
	m = m.in(m.repository(unique("take"), nil))
	m.shell(`mkdir src; for f in a b c d src/e; do seq 20 | sed "s|^|$f|" >$f; done` + "\n" + script + "\ngit add .; git commit -qm More")
	return m, m.up("up", ".", "--branch=work", "--network=none").Name
}

const (
	// filesTree prints the hash of all the files that git does not ignore.
	filesTree = `export GIT_INDEX_FILE="$(mktemp -u)"; git add -A; git write-tree; rm "$GIT_INDEX_FILE"`
	// checkoutState prints what taking a branch, or failing to merge, must leave as it is.
	checkoutState = `git symbolic-ref HEAD; git rev-parse HEAD; git ls-files --stage; ` + filesTree
	lfsPointer    = `printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 9\n' `
)

func TestEveryKindOfChangeArrivesAsAPatchAsABranchAndInTheFiles(t *testing.T) {
	t.Parallel()
	m, name := withClone(t, `printf '\0old' >image; ln -s a link; echo '*.bin filter=lfs -text' >.gitattributes; `+lfsPointer+`1 >large.bin`)
	m.sh(name, `set -e; git mv a renamed; printf '\0\377new' >image; git commit -qam Committed
		chmod +x b; rm c link; ln -s src/e link; rm d; mkdir d; echo inside >d/f; `+lfsPointer+`2 >large.bin; printf 'crlf\r\nno end' >text
		for odd in '-rf' 'a b' '*' ':(top)x' 'é' "$(printf 'line\nfeed')" "$(printf 'not\377utf8')" '"quoted\'; do echo "$odd" >"./$odd"; done`)
	want := m.sh(name, filesTree)
	m.ok("stop", name)

	patched := m.in(t.TempDir())
	patched.git(patched.dir, "clone", "--quiet", m.dir, ".")
	patch := m.run("diff")
	apply := patched.program("git", "apply", "--whitespace=nowarn")
	apply.Stdin = strings.NewReader(patch.Stdout)
	rig.Output(t, apply)
	equal(t, "the patched files", patched.shell(filesTree), want)
	rig.Contains(t, patch.Stdout, "rename from a")
	rig.Contains(t, patch.Stderr, "Read these first", "new executable")
	if stat := m.in(filepath.Join(m.dir, "src")).ok("diff", "work", "--stat", "--", "../text"); !strings.Contains(stat, " 1 file changed") {
		t.Errorf("the diff of one path is\n%s", stat)
	}

	m.fails(refused, "hostctl take", "delete")
	before := m.shell(checkoutState)
	rig.Contains(t, m.ok("take"), "1 commit", "git merge work")
	equal(t, "the checkout", m.shell(checkoutState), before)
	equal(t, "the branch", m.shell("git rev-parse work^{tree}; git log --format='%s by %an' main..work"),
		want+"\nUncommitted work in "+name+" by Test User\nCommitted by Test User")
	tip := m.shell("git rev-parse work")
	rig.Contains(t, m.ok("take"), "already")
	equal(t, "the branch after a second take", m.shell("git rev-parse work"), tip)

	m.ok("take", "--apply")
	equal(t, "the merged files", m.shell(filesTree), want)
	rig.Contains(t, m.ok("take", "--apply"), "already")
	equal(t, "the state", m.status(name).State, "stopped")
	m.ok("delete")
	m.shell("git fsck --strict 2>&1")
	m.leftNothing(m.dir)
}

func TestApplyMergesIntoADirtyCheckoutWhoseBaseHasMovedOrChangesNothing(t *testing.T) {
	t.Parallel()
	m, name := withClone(t, "")
	m.sh(name, "for f in a b c src/e; do echo model >>$f; done; git commit -qam Work; echo model >new")
	m.shell(`git mv a moved; git commit -qm Moved; sed -i 1s/^/staged/ b; git add b; sed -i 5s/^/unstaged/ b; echo mine >>c; echo mine >new`)

	before := m.shell(checkoutState)
	m.fails(refused, `in "c" "new"`, "take", "--apply")
	equal(t, "the checkout after a conflict", m.shell(checkoutState), before)
	m.fails(usage, "--apply", "take", "--", "b")
	m.fails(usage, "inside the project", "take", "--apply", "--", "../b")

	index := m.shell("git ls-files --stage")
	m.ok("take", "--apply", "--", "a", "b")
	equal(t, "the files", m.shell("sed -n '1p;5p' b; tail -qn 1 moved b c src/e"), "stagedb1\nunstagedb5\nmodel\nmodel\nmine\nsrc/e20")
	equal(t, "the index", m.shell("git ls-files --stage"), index)
	m.fails(refused, "Work", "delete")

	m.shell("git checkout -q c; rm new")
	m.ok("take", "--apply")
	equal(t, "the other files", m.shell("tail -qn 1 c src/e new; grep -c model moved"), "model\nmodel\nmodel\n1")
	m.ok("delete")
}

func TestTakingAgainFollowsTheWorkAndKeepsTheUsersCommits(t *testing.T) {
	t.Parallel()
	m, name := withClone(t, "")
	other := m.up("up", ".", "--branch=other", "--network=none").Name
	m.fails(usage, other, "take")
	rig.Contains(t, m.ok("take", "other"), "no changes")

	m.sh(name, "echo one >new")
	m.ok("take", "work")
	m.sh(name, "echo two >new; git add new; git commit -qm Two")
	m.fails(refused, "Two", "delete", "work")
	m.ok("take", "work")
	equal(t, "the branch", m.shell("git log --format=%s main..work"), "Two")

	m.shell("git switch -q work; git commit -q --allow-empty -m Mine")
	m.sh(name, "echo three >new")
	rig.Contains(t, m.ok("take", "work"), "left alone", "work-2")
	equal(t, "the branches", m.shell("git log -1 --format=%s work; git show work-2:new; cat new"), "Mine\nthree\ntwo")

	// These hold work that a branch cannot.
	m.sh(name, "git init -q inner && git -C inner commit -q --allow-empty -m Inner")
	rig.Contains(t, m.run("take", "work").Stderr, "stays in the workspace", "inner")
	m.fails(refused, "inner", "delete", "work")
	m.sh(name, "rm -rf inner; mkdir -p .git/lfs/objects; echo content >.git/lfs/objects/3; "+lfsPointer+"3 >large.bin")
	m.ok("take", "work")
	m.fails(refused, "large.bin", "delete", "work")
}

func TestFilesThatGitLFSFilledInOnTheHostAreNotChanges(t *testing.T) {
	t.Parallel()
	lfs := rig.Apt(t, "git-lfs", "git-lfs")
	m := newMachine(t, rig.Offline)
	m = m.with("PATH=" + filepath.Dir(lfs) + ":" + m.variable("PATH")).in(m.repository(unique("lfs"), nil))
	m.shell("git lfs install; git lfs track '*.bin'; echo large >large.bin; git add .; git commit -qm Large")
	name := m.up("up", ".", "--branch=work", "--network=none").Name
	equal(t, "the file", m.sh(name, "touch large.bin; echo new >new; cat large.bin"), "large")
	m.ok("take")
	equal(t, "what was taken", m.shell("git diff --name-only main work"), "new")
	m.ok("delete")
}

func TestTheWorkOfAURLGoesToTheUsersOwnCloneOfIt(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	server := filepath.Join(t.TempDir(), unique("server")+".git")
	own := m.repository("own", nil)
	m.git(own, "clone", "--quiet", "--bare", ".", server)
	name := m.up("up", server, "--network=none").Name
	m.sh(name, "echo new >new")

	m.in(m.repository("unrelated", map[string]string{"other": ""})).fails(usage, "not in a clone of", "take", name)
	m.in(m.status(name).Folder).fails(refused, "must not open it", "take", name)
	m.in(own).ok("take", name)
	equal(t, "the work", m.git(own, "show", name+":new"), "new")
}

func TestListStatusAndLogsShowTheWorkAlsoWhenItIsStopped(t *testing.T) {
	t.Parallel()
	m, name := withClone(t, "")
	began := time.Now()
	m.bridge(name).OK(t, "write_file", rig.Args{"path": "new", "content": "text"})
	for _, step := range []struct{ command, script, work string }{
		{"start", "echo >>a; git commit -qam One", "1 commit, 2 changed files"},
		{"stop", "echo >>b; git commit -qam Two", "2 commits, 3 changed files"},
	} {
		m.sh(name, step.script)
		m.ok(step.command, name)
		rig.Contains(t, m.ok("status"), step.work, "Last activity")
		if last := rig.JSON[struct{ LastActivity time.Time }](t, m.ok("status", "--json")).LastActivity; last.Before(began.Truncate(time.Second)) {
			t.Errorf("after %s, the last activity is %v", step.command, last)
		}
	}
	rig.Contains(t, strings.Join(strings.Fields(m.ok("list")), " "), m.dir+" (work) 2 3 ")
	rig.Contains(t, m.ok("logs", "work", "--follow"), "write_file")
	equal(t, "the state", m.status(name).State, "stopped")
}
