package git

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAGitFileThatLeadsNowhereNamesThePathToMount(t *testing.T) {
	f := newFixture(t, "mkdir -p linked/sub")
	f.call.Dir = "linked/sub" // the repository around it must not be taken in its place
	for link, want := range map[string]string{
		"/Users/me/app/.git/worktrees/linked": `mount the repository's git directory at "/Users/me/app/.git"`,
		"/srv/bare/worktrees/linked":          `at "/srv/bare"`,
		"/srv/super/.git/modules/a/modules/b": `at "/srv/super/.git"`,
		"../elsewhere":                        `at "` + f.dir + `/elsewhere"`,
		"C:/app/.git/worktrees/linked":        "--relative-paths",
		"../.git/worktrees/linked":            "no longer lists it",
	} {
		f.sh(`printf 'gitdir: ` + link + `\r\n' >linked/.git`)
		_, err := f.Status(f.ctx, f.call, true)
		expectFault(t, err, NotRepository, want)
	}
}

func TestAPipeInPlaceOfAGitFileDoesNotHoldUpACall(t *testing.T) {
	f := newFixture(t, "mkdir sub; mkfifo sub/.git")
	writer, err := os.OpenFile(f.dir+"/sub/.git", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if found, err := discover(f.dir + "/sub"); err != nil || found.top != f.dir {
		t.Errorf("found %+v and %v, want the repository at %s", found, err, f.dir)
	}
}

func TestTheRootsAreTrustedWhoeverOwnsThem(t *testing.T) {
	needRoot(t)
	f := newFixture(t, "git clone -q . same; git clone -q . stranger; echo changed >a.txt; chown -R 4321 .; chown -R 1234 stranger")
	expectText(t, f.ok(f.Diff(f.ctx, f.call, Diff{})), "+changed")
	f.ok(f.Commit(f.ctx, f.call, Commit{Message: "m", All: true}))
	f.ok(f.Clone(f.ctx, f.call, ".", "copy"))
	f.ok(f.Log(f.ctx, Call{Dir: "same", Planning: true, Budget: 999}, "-1"))

	f.call.Dir = "stranger"
	fix := "git config --global --add safe.directory " + f.dir + "/stranger\n"
	_, err := f.Status(f.ctx, f.call, true)
	expectFault(t, err, Failed, fix)
	_, err = f.Diff(f.ctx, f.call, Diff{})
	expectFault(t, err, Failed, fix)
}

func TestCommandsTrustTheRootsAndKeepTheirOwnSettings(t *testing.T) {
	needRoot(t)
	f := newFixture(t, "")
	own := []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=Own"}
	if got := TrustRoots(f.roots, own); !slices.Equal(got, own) {
		t.Errorf("a root of our own gives %q", got)
	}
	f.sh("chown -R 4321 .")
	f.expect("env '"+strings.Join(TrustRoots(f.roots, own), "' '")+"' sh -c 'git config user.name; git log --format=%s'", "Own\nfirst")
}

func TestACloneHasItsSubmodulesButNoneFromOutsideTheRoots(t *testing.T) {
	f := newFixture(t, `add() { git -C "$1" -c protocol.file.allow=always submodule add -q "$2" "$3"; git -C "$1" commit -qm "$3"; }
		for name in app lib deep gone "$HOME/outside"; do git clone -q . "$name"; done
		add lib ../deep deep; add app ../gone gone; add app ../lib 'my lib'; add app "$HOME/outside" outside; rm -rf gone/.git/objects/*`)
	for _, planning := range []bool{false, true} {
		f.call.Planning = planning
		expectText(t, f.ok(f.Clone(f.ctx, f.call, "app", "copy")), `The submodule "outside" was not cloned`, `The submodule "gone" was not cloned`)
		f.expect("cd copy; find . -name a.txt | sort; cd ..; rm -rf copy", "./a.txt\n./my lib/a.txt\n./my lib/deep/a.txt")
	}
}
