package checkpoint

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
)

// ownObjects counts the store's files of objects that no repository shares, but for git's own state.
func (a *agent) ownObjects() (count int) {
	names, err := filepath.Glob(a.store.join(objectsDir, "*/*"))
	rootstest.Must(a.t, err)
	for path, e := range a.index.entries.all {
		names = slices.DeleteFunc(names, func(name string) bool { return isGitPath(path) && name == a.objects.path(e.hash) })
	}
	for _, name := range names {
		var stat unix.Stat_t
		if rootstest.Must(a.t, unix.Stat(name, &stat)); stat.Nlink == 1 {
			count++
		}
	}
	return count
}

// similarFiles makes files that git packs as deltas of one another.
const similarFiles = "mkdir src; for i in 1 2 3 4 5 6; do seq $i 900 > src/$i; done; : > empty; ln -s src/1 link; "

func TestGitsObjectsAreNotStoredAgainAndOutlastTheRepository(t *testing.T) {
	for name, script := range map[string]string{
		"loose":                   "",
		"packed":                  "git gc -q",
		"deltas by hash":          "git -c repack.useDeltaBaseOffset=false repack -qadf",
		"offsets of 64 bits":      "git gc -q; p=$(echo .git/objects/pack/*.pack); rm ${p%pack}idx; git index-pack --index-version=2,12 $p",
		"version 4 of the index":  "git gc -q; git update-index --index-version 4",
		"a split index":           "git gc -q; git update-index --split-index",
		"packed, with stale stat": "git gc -q; touch src/*",
		"loose, with stale stat":  "touch src/*",
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, nil, Options{})
			a.git("git init -q; " + similarFiles + "save; " + script)
			before := a.picture()
			a.settle()
			if a.wantPicture(before); a.ownObjects() > 0 {
				t.Errorf("%d objects were stored", a.ownObjects())
			}
			a.command("rm -r src empty link")
			a.git("git read-tree --empty; git update-ref -d HEAD; git reflog expire --expire=now --all; git gc -q --prune=now; rm -rf .git")
			rootstest.Must(t, a.sweep())
			a.twin().undo(Request{})
			maps.DeleteFunc(before, func(name string, _ node) bool { return strings.HasPrefix(name, ".git") })
			a.wantPicture(before)
		})
	}
}

func TestAFileThatDiffersFromItsBlobComesBackAsItWas(t *testing.T) {
	const rot13 = "git config filter.r.clean 'tr a-z n-za-m'; mkdir d; echo text > d/f.x; "
	for name, script := range map[string]string{
		"CRLF by an attribute":        `echo '* text=auto' > .gitattributes; printf 'a\r\n' > f; save`,
		"CRLF by a setting now gone":  `git config core.autocrlf true; printf 'a\r\n' > f; save; git config --unset core.autocrlf`,
		"CRLF in a delta":             similarFiles + `sed -i 's/$/\r/' src/*; git config core.autocrlf true; save`,
		"a filter":                    rot13 + `echo '*.x filter=r' > .gitattributes; save`,
		"a filter in a folder":        rot13 + `printf '\357\273\277/f.x\tfilter=r\r\n' > d/.gitattributes; save`,
		"a filter in git's directory": rot13 + `mkdir -p .git/info; echo 'd/** filter=r' > .git/info/attributes; save`,
		"a filter in a macro":         rot13 + `printf '[attr]secret filter=r\n*.x secret\n' > .gitattributes; save`,
		"a filter in another file":    rot13 + `echo '*.x filter=r' > .git/a; git config core.attributesFile $PWD/.git/a; save`,
		"an encoding":                 `echo 'f working-tree-encoding=IBM037' > .gitattributes; printf '\201\202' > f; save`,
		"an edit that keeps the time": "echo old > f; touch -t 200001010000 f; save; echo new > f; touch -t 200001010000 f",
		"assumed to be unchanged":     "echo old > f; save; git update-index --assume-unchanged f; echo new > f",
		"only intended to be added":   ": > e; save; echo new > f; sleep 0.03; git add -N f",
	} {
		for _, pack := range []string{"true", "git repack -qad"} {
			t.Run(name+"/"+pack, func(t *testing.T) {
				a := newAgent(t, nil, Options{})
				a.git("git init -q; " + script + "; " + pack)
				before := a.picture()
				a.command("rm -r *")
				a.undo(Request{})
				a.wantPicture(before)
			})
		}
	}
}

// The index is given another blob of the same size, so what comes back shows whether it was believed.
func TestGitsIndexIsBelievedOnlyWhereItIsSafe(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		inJob  bool
		want   string
	}{
		"clean":            {want: "two\n"},
		"racily clean":     {script: "touch -r f .git/index", want: "one\n"},
		"written by a job": {inJob: true, want: "one\n"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, nil, Options{})
			if test.inJob {
				defer a.job("checkout")()
			}
			rest := noise(9000) // A blob's size is read from its start alone.
			layout{"f": "one\n" + rest, "g": "two\n" + rest}.Write(t, a.Dir)
			a.git("git init -q; save")
			index, err := os.ReadFile(a.Dir + "/.git/index")
			rootstest.Must(t, err)
			one, two := blob("one\n"+rest), blob("two\n"+rest)
			rootstest.Must(t, os.WriteFile(a.Dir+"/.git/index", bytes.Replace(index, one[:], two[:], 1), 0o644))
			a.sh(test.script)
			if a.settle(); a.index.get(a.Dir+"/f").hash != blob(test.want+rest) {
				t.Errorf("the file is not taken to hold %q", test.want)
			}
		})
	}
}

func TestPacksAreCopiedToAnotherFileSystemIfTheyAreWorthIt(t *testing.T) {
	for history, wantPacks := range map[int]int{10: 1, 200_000: 0} {
		a := agentIn(t, rootstest.New(t, roots.Policy{}, nil), Options{StateDir: dirOnAnotherFileSystem(t)})
		a.git(fmt.Sprintf("git init -q; head -c %d /dev/urandom > old; save; rm old; %s save; git gc -q; echo loose > loose; save", history, similarFiles))
		before := a.picture()
		a.command("rm -r *")
		packs, _ := filepath.Glob(a.store.join(objectsDir, "pack/*.pack"))
		// If the workspace is on that file system too, all is linked and nothing is stored.
		if len(packs) != wantPacks && a.ownObjects() > 0 {
			t.Errorf("with a history of %d bytes, %d packs were copied", history, len(packs))
		}
		a.undo(Request{})
		a.wantPicture(before)
	}
}

func TestLinkedAndNestedRepositoriesAreReusedToo(t *testing.T) {
	a := newAgent(t, nil, Options{})
	a.git("git init -q main; cd main; " + similarFiles + "save; git gc -q; git worktree add -q ../linked; git init -q inner; cd inner; echo inner > f; save")
	if a.settle(); a.ownObjects() != 1 {
		t.Errorf("%d objects were stored, and only the linked worktree's .git file is new", a.ownObjects())
	}
}

func TestARepositoryThatTheAgentWasNotGivenIsLeftAlone(t *testing.T) {
	a := newAgent(t, nil, Options{})
	a.git("git init -q --separate-git-dir " + t.TempDir() + "/git; echo one > f; save")
	if a.settle(); a.ownObjects() != 2 {
		t.Errorf("%d objects were stored, want f and .git", a.ownObjects())
	}
}

func TestASweepLetsGoOfAPackThatGitHasReplaced(t *testing.T) {
	a := newAgent(t, nil, Options{})
	a.git("git init -q; " + similarFiles + "save; git gc -q")
	a.settle()
	a.git("echo more > more; save; git gc -q")
	if rootstest.Must(t, a.sweep()); a.ownObjects() > 0 {
		t.Errorf("%d files are kept beside git's", a.ownObjects())
	}
	before := a.picture()
	a.command("rm -r src")
	a.undo(Request{})
	a.wantPicture(before)
}

func TestADamagedPackIsNeverRestored(t *testing.T) {
	a := newAgent(t, nil, Options{})
	a.git("git init -q; seq 9000 > f; save; git gc -q")
	a.command("rm f")
	a.sh("p=$(echo .git/objects/pack/*.pack); chmod +w $p; printf damage | dd of=$p bs=1 seek=5000 conv=notrunc")
	says(t, a.refused(Request{}, Incomplete), "f (its saved content is missing or damaged)")
	a.sh("test ! -e f; seq 9000 > f")
	before := a.picture()
	a.command("rm f")
	a.undo(Request{})
	a.wantPicture(before)
}
