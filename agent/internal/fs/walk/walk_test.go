package walk_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/fault"
)

// survey walks everything but .git, and maps each path to whether it is ignored.
func survey(t *testing.T, walker walk.Walker, top roots.Path) map[string]bool {
	t.Helper()
	var mu sync.Mutex
	seen := map[string]bool{}
	walker.Visit = func(e *walk.Entry) bool {
		if e.IsGit() {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		if _, twice := seen[e.Path.Rel]; twice {
			t.Errorf("%s was visited twice", e.Path.Rel)
		}
		seen[e.Path.Rel] = e.Ignored()
		return true
	}
	rootstest.Must(t, walker.Walk(t.Context(), top))
	return seen
}

func openFiles(t *testing.T) int {
	t.Helper()
	fds, err := os.ReadDir("/proc/self/fd")
	rootstest.Must(t, err)
	return len(fds)
}

func TestWalkVisitsAWideDirectoryOnceAndClosesWhatItOpens(t *testing.T) {
	tree := rootstest.Tree{"wide/.gitignore": "f1\n"}
	for i := range 2500 {
		tree[fmt.Sprintf("wide/d%d/", i)], tree[fmt.Sprintf("wide/f%d", i)] = "", ""
	}
	w := rootstest.New(t, roots.Policy{}, tree)
	before := openFiles(t)
	seen := survey(t, walk.Walker{}, w.Top)
	if len(seen) != len(tree)+1 || !seen["wide/f1"] || seen["wide/f2"] {
		t.Errorf("saw %d of %d entries; f1 ignored: %v", len(seen), len(tree)+1, seen["wide/f1"])
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := walk.Walker{Visit: func(e *walk.Entry) bool {
		if e.Depth == 2 {
			cancel()
		}
		return true
	}}.Walk(ctx, w.Top)
	if fault.CodeOf(err) != fault.Cancelled {
		t.Errorf("a cancelled walk returned %v", err)
	}
	if after := openFiles(t); after != before {
		t.Errorf("%d files are open, and %d were before", after, before)
	}
}

func TestWalkFollowsNoLinkAndKeepsToThePolicy(t *testing.T) {
	dir := t.TempDir()
	rootstest.Tree{"a/f": "", "loop": "-> .", "out": "-> /etc", ".env": "", "state/token": ""}.Write(t, dir)
	rootstest.Must(t, unix.Mkfifo(dir+"/a/.gitignore", 0o600))
	w := rootstest.Open(t, roots.Policy{StateDir: dir + "/state"}, dir)
	for hidden, want := range map[bool]string{false: "a a/.gitignore a/f loop out", true: ".env a a/.gitignore a/f loop out"} {
		if got := strings.Join(slices.Sorted(maps.Keys(survey(t, walk.Walker{Hidden: hidden}, w.Top))), " "); got != want {
			t.Errorf("with Hidden %v: saw %q, want %q", hidden, got, want)
		}
	}
}

func TestNestedRepositoryStartsItsOwnRules(t *testing.T) {
	w := rootstest.New(t, roots.Policy{}, rootstest.Tree{
		".gitignore": "*.log\n", "a.log": "", "inner/.git/info/exclude": "*.tmp\n", "inner/b.log": "", "inner/c.tmp": "",
	})
	want := map[string]bool{".gitignore": false, "a.log": true, "inner": false, "inner/b.log": false, "inner/c.tmp": true}
	if got := survey(t, walk.Walker{}, w.Top); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

// agreeWithGit compares every path's verdict, from a walk and alone, with git's.
func agreeWithGit(t *testing.T, w rootstest.Workspace, files rootstest.Tree) (ignored int) {
	t.Helper()
	files.Write(t, w.Dir)
	ours := survey(t, walk.Walker{}, w.Top)
	git := rootstest.Git(t, w.Dir, "check-ignore", "--no-index", "--stdin", "-z")
	git.Stdin = strings.NewReader("./" + strings.Join(slices.Collect(maps.Keys(ours)), "\x00./"))
	out, err := git.Output()
	if err != nil && git.ProcessState.ExitCode() != 1 {
		t.Fatal(err)
	}
	theirs := strings.Split(string(out), "\x00")
	for rel, got := range ours {
		stat, err := os.Lstat(w.Dir + "/" + rel)
		rootstest.Must(t, err)
		want := slices.Contains(theirs, "./"+rel)
		if alone := walk.Ignored(w.Top.Join(rel), stat.IsDir()); got != want || alone != want {
			t.Fatalf("%q: git says %v, a walk %v, Ignored %v, under %q", rel, want, got, alone, files)
		}
	}
	return len(theirs) - 1
}

func repository(t *testing.T) rootstest.Workspace {
	t.Helper()
	tree := rootstest.Tree{"link": "-> a"}
	for _, dir := range []string{"", "a/", "a/b/", "a/foo/", "foo/", "b/a/b/"} {
		for _, name := range []string{"keep", "bar", "a.txt", "b.txt", "x.go", "ab", "a ", "#a", "!a", "[a]", "é", "-", "A1", "*"} {
			tree[dir+name] = ""
		}
	}
	w := rootstest.New(t, roots.Policy{}, tree)
	rootstest.Must(t, rootstest.Git(t, w.Dir, "init", "-q").Run())
	return w
}

func TestHardIgnoreFilesAgreeWithGit(t *testing.T) {
	w := repository(t)
	for _, content := range []string{
		"*\n!*/\n!*.go\n", "a/**\n!a/keep\n", "a/\n!a/keep\n", "**/foo/bar", "[!a].txt", "\uFEFFkeep\n", "keep\r\nbar\r\n", "keep\r",
		"\xff\xfek\x00e\x00e\x00p\x00\n\x00b\x00a\x00r\x00\n\x00", "a\\ \n", "ab  \n", "\\#a\n#keep\n", "\\!a", "\\[a]", "[a", "ab\\", "link/",
		"[[:upper:]][[:digit:]]", "[[:nope:]a]b", "[]-]", "??", "/**", "**/", "a/**/", "a/**/**/bar", "**\\/bar", "a//b", "[a/]b", "{ab,bar}", "/", "!",
	} {
		agreeWithGit(t, w, rootstest.Tree{".gitignore": content})
	}
}

func TestRandomIgnoreFilesAgreeWithGit(t *testing.T) {
	w := repository(t)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	file := func() string {
		var text strings.Builder
		for range random.IntN(5) {
			text.WriteString(pick("", "", "", "!", "/", "!/", "#"))
			for n := random.IntN(3); n >= 0; n-- {
				text.WriteString(pick("a", "b", "foo", "bar", "keep", "*", "**", "***", "?", "a*", "*b", "*.txt", "?.*", "[a-c]", "[!a]*",
					"[^b-z]?", "[[:punct:]]*", "\\*", "*a*", "[é]?", "[]a]", "[a-]", "[b-a]", "[\\!-\\-]*", "[[:a]", "["))
				if n > 0 {
					text.WriteString("/")
				}
			}
			text.WriteString(pick("", "", "", "/", " ", "\\ ") + pick("\n", "\r\n"))
		}
		return text.String()
	}
	ignored := 0
	for range 150 {
		ignored += agreeWithGit(t, w, rootstest.Tree{".gitignore": file(), "a/.gitignore": file(), ".git/info/exclude": file()})
	}
	if ignored < 500 {
		t.Errorf("only %d paths were ignored, so the patterns test little", ignored)
	}
}

func TestPagesYieldEveryResultOnceInOrderWhateverTheArrival(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	want := []string{"a", "a/b", "a/b/c", "a/b.c", "a-b", "a.b", "ab", "b", "b/a-long-name-over-budget", "c"}
	for budget := range 30 {
		var got []string
		var after walk.Key
		for more := true; more; after.Path = got[len(got)-1] {
			page := walk.NewPage[string](after, budget)
			for _, i := range random.Perm(len(want)) {
				if page.Wants(want[i]) {
					page.Add(walk.Key{Path: want[i]}, len(want[i]), want[i])
				}
			}
			values, next := page.Results()
			if more = next != nil; len(values) > 1 && len(strings.Join(values, "")) > budget {
				t.Errorf("%q is over the budget of %d", values, budget)
			}
			got = append(got, values...)
		}
		if !slices.Equal(got, want) {
			t.Errorf("budget %d gave %q", budget, got)
		}
	}
}
