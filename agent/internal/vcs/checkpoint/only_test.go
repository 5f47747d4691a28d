package checkpoint

import (
	"fmt"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

func TestLinesAreMergedUnlessBothSidesChangeTheSameOnes(t *testing.T) {
	const conflict = "conflict"
	for _, c := range [][4]string{ // base, ours, theirs, merged; a space ends a line
		{"a b c ", "A b c ", "a b C ", "A b C "},
		{"a b c ", "A b c ", "a B c ", "A B c "},
		{"a b c ", "a B c d ", "a B c ", "a B c d "},
		{"a b ", "a b c ", "a ", "a c "},
		{"a b", "A b", "a b ", "A b "},
		{"a b c ", "a B c ", "a X c ", conflict},
		{"a b c ", "a B c ", "a c ", conflict},
		{"a c ", "a x c ", "a y c ", conflict},
		{"a b c d ", "a b x c d ", "a d ", conflict},
		{"a b ", "a b c ", "a b", conflict},
	} {
		lines := func(i int) string { return strings.ReplaceAll(c[i], " ", "\n") }
		for _, sides := range [][2]int{{1, 2}, {2, 1}} {
			got, ok := mergeLines(lines(0), lines(sides[0]), lines(sides[1]))
			if !ok {
				got = conflict
			}
			if got != lines(3) {
				t.Errorf("%q gave %q", c, got)
			}
		}
	}
}

func TestOneStepIsUndoneAloneInEveryEncoding(t *testing.T) {
	for _, encoding := range []text.Encoding{text.UTF8, text.UTF8BOM, text.UTF16LE, text.UTF16BE} {
		for _, ending := range []string{"\n", "\r\n"} {
			saved := func(words string) string { return string(encode(strings.ReplaceAll(words, " ", ending), encoding)) }
			a := newAgent(t, layout{"f": saved("one two \u010a ")}, Options{})
			for _, content := range []string{"ONE two \u010a ", "ONE two \u010a four "} {
				a.command(fmt.Sprintf("printf '%s' > f", octal(saved(content))))
			}
			says(t, a.undo(Request{ID: 1, Only: true}), "Undid checkpoint 1 ", "f (later edits kept)")
			a.wantLayout(layout{"f": saved("one two \u010a four ")})
		}
	}
}

func octal(raw string) (escaped string) {
	for _, b := range []byte(raw) {
		escaped += fmt.Sprintf(`\%03o`, b)
	}
	return escaped
}

func TestABadSedOverThousandsOfLinesIsUndoneAlone(t *testing.T) {
	a := newAgent(t, nil, Options{})
	a.sh("seq 3000 > f; seq 3000 | sed 's/^1501$/good/' > want")
	says(t, a.command("sed -i 's/0$/bad/' f"), "restore_checkpoint with id 1 and only: true undoes it")
	changes, err := a.Changes(t.Context(), "", nil)
	rootstest.Must(t, err)
	if got := changes.Files[0].Lines(); got != (LineCount{Added: 300, Removed: 300}) {
		t.Errorf("the lines are counted as %+v", got)
	}
	a.command("sed -i 's/^1501$/good/' f; chmod 755 f; touch later")
	a.undo(Request{ID: 1, Only: true})
	a.sh("cmp f want; test -x f; test -f later")
}

func TestWhatCannotBeMergedIsAConflictWithBothVersions(t *testing.T) {
	a := newAgent(t, layout{"same": "0\n", "bin": "\x00\n0\n", "gone": "0\n", "fine": "0\n", "prod.key": "SECRET\n"}, Options{})
	a.command("for f in * new; do echo 1 >> $f; done")
	a.sh("sed -i s/1/mine/ same new prod.key; sed -i s/0/mine/ bin fine; rm gone")
	only := Request{ID: 1, Only: true}
	says(t, a.refused(only, Conflict), "Conflicts (5)", "same (changed since; in the same lines)", "bin (changed since; binary)", "gone (", "new (")

	conflicts, err := a.Conflicts(t.Context(), only)
	rootstest.Must(t, err)
	var shown string
	for _, c := range conflicts {
		now, restored := c.Versions()
		shown += fmt.Sprintln(c.Name, c.Path, now, restored)
	}
	says(t, shown, "/same {true 0\nmine\n } {true 0\n }", "/gone {false  } {true 0\n }")
	omits(t, shown, "SECRET", "prod.key")

	only.Force = true
	a.undo(only)
	a.wantLayout(layout{"same": "0\n", "bin": "\x00\n0\n", "gone": "0\n", "fine": "mine\n", "prod.key": "SECRET\n"})
}

func TestTheRestIsRestoredDespiteAConflict(t *testing.T) {
	a := newAgent(t, layout{"d/a": "0", "d/b": "0", "d/sub/c": "0", "e/a": "0"}, Options{})
	a.command("rm -r d e; mkdir new; touch new/a new/b")
	a.sh("mkdir d; printf mine | tee d/a e new/a")
	a.refused(Request{Force: true, SkipConflicts: true}, fault.InvalidArgument)
	says(t, a.undo(Request{SkipConflicts: true}), "Could undo only part", "left as they are (4):\n  d/a (changed since)\n", "e/a (its folder is a conflict)")
	a.wantLayout(layout{"d/": "", "d/a": "mine", "d/b": "0", "d/sub/": "", "d/sub/c": "0", "e": "mine", "new/": "", "new/a": "mine"})
	a.wantUndone(PartlyUndone, "")
}

// wantUndone checks what the list says of each step, oldest first.
func (a *agent) wantUndone(want ...Undone) {
	a.t.Helper()
	steps, err := a.List(a.t.Context())
	rootstest.Must(a.t, err)
	if len(steps) != len(want) {
		a.t.Fatalf("%d steps are listed, want %d", len(steps), len(want))
	}
	for _, step := range steps {
		if step.Undone != want[step.ID-1] {
			a.t.Fatalf("step %d is %q, want %q", step.ID, step.Undone, want[step.ID-1])
		}
	}
}

func TestTheListSaysWhichStepsAreUndone(t *testing.T) {
	a := newAgent(t, nil, Options{})
	a.command("touch a b")
	a.write("c", "1")
	a.undo(Request{ID: 1, Only: true})
	a.wantUndone(WhollyUndone, "", "")
	a.undo(Request{})
	a.wantUndone("", "", WhollyUndone, "")
	a.undo(Request{To: "0", Paths: a.paths("a")})
	a.wantLayout(layout{"b": "", "c": "1"})
	a.wantUndone(PartlyUndone, "", PartlyUndone, PartlyUndone, "")
}

func TestPathsTakeGlobs(t *testing.T) {
	a := newAgent(t, layout{"a.go": "", "src/b.go": "", "src/c.md": "", "app/[id].js": "", "app/i.js": "", "gen1/x": "", "prod.key": ""}, Options{})
	a.command("rm -r *")
	for _, pattern := range []string{"*.rs", "prod.k*"} {
		says(t, a.refused(Request{Paths: a.paths(pattern)}, fault.NotFound), "changed nothing at")
	}
	says(t, a.refused(Request{Paths: a.paths("{a")}, fault.InvalidArgument), "not a valid glob")
	a.undo(Request{Paths: a.paths("*.go", "app/[id].js", "gen?")})
	a.wantLayout(layout{"a.go": "", "src/": "", "src/b.go": "", "app/": "", "app/[id].js": "", "gen1/": "", "gen1/x": ""})
}

func TestAWholeFolderIsFoldedIntoOneLine(t *testing.T) {
	a := newAgent(t, layout{"z": "0\n"}, Options{ShortRun: 1})
	a.command("mkdir -p venv/lib; for i in $(seq 200); do echo $i > venv/lib/$i.py; done; echo 1 > z; touch venv.txt")
	diff, err := a.Diff(t.Context(), 1, nil, 2000)
	rootstest.Must(t, err)
	says(t, diff, "created venv/ (with 201 paths in it", "created venv.txt", "-0\n+1")
	diff, err = a.Diff(t.Context(), 1, a.paths("venv/lib"), 2000)
	rootstest.Must(t, err)
	says(t, diff, "created venv/lib/1.py")

	changes, err := a.Changes(t.Context(), "0", nil)
	rootstest.Must(t, err)
	stat, err := changes.Text(t.Context(), true, 1<<20)
	rootstest.Must(t, err)
	says(t, stat, "202 files changed, 201 lines added, 1 removed", "created    +200     -0  venv/ (with 201 paths in it)\n")

	removed, restored := a.undo(Request{}), a.undo(Request{})
	says(t, removed, "Removed (203):\n  venv/ (with 201 paths in it)\n  venv.txt\n")
	says(t, restored, "Restored (204):\n  venv/ (with 201 paths in it)\n")
	omits(t, stat+removed+restored, "lib/1.py")
}
