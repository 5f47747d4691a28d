package edit_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"bulkhead/agent/internal/fs/edit"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

const roomy = 1 << 20

func one(old, replacement string) []edit.Edit { return []edit.Edit{{Old: old, New: replacement}} }

func TestEditChangesItsMatchAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		before string
		edits  []edit.Edit
		after  string
	}{
		"Latin-1 elsewhere":          {"a = 1\ncaf\xe9\n", one("1", "2"), "a = 2\ncaf\xe9\n"},
		"CRLF, asked with LF":        {"a\r\nb\r\nc\r\n", one("a\nb", "a\nx\ny"), "a\r\nx\r\ny\r\nc\r\n"},
		"CRLF, one line becomes two": {"a\r\nb", one("b", "b\nc"), "a\r\nb\r\nc"},
		"CRLF, a line is removed":    {"a\r\nb\r\nc\r\n", one("\nb", ""), "a\r\nc\r\n"},
		"CRLF copied, LF typed":      {"a\r\nb\r\nc\r\n", one("a\r\nb", "a\nx\nb"), "a\r\nx\r\nb\r\nc\r\n"},
		"mixed endings":              {"a\nb\r\nc\nd\r\n", one("a\nb\nc\n", "a\nb\nx\ny\n"), "a\nb\r\nx\ny\nd\r\n"},
		"LF, asked with CRLF":        {"a\nb\n", one("a\r\nb", "x\r\ny"), "x\ny\n"},
		"endings changed on purpose": {"a\r\nb\r\n", []edit.Edit{{Old: "\r\n", New: "\n", All: true}}, "a\nb\n"},
		"BOM":                        {"\uFEFFa\n", one("a", "b"), "\uFEFFb\n"},
		"UTF-16LE":                   {"\xff\xfea\x00\r\x00\n\x00", one("a\n", "é\nb\n"), "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00"},
		"UTF-16BE":                   {"\xfe\xff\x00a\xd8\x3d\xde\x00", one("a", "b"), "\xfe\xff\x00b\xd8\x3d\xde\x00"},
		"no final newline":           {"a\nb", one("a", "x"), "x\nb"},
		"dollar signs":               {"price\n", one("price", "$$5 $& $1 \\1"), "$$5 $& $1 \\1\n"},
		"each on the last's result":  {"a\n", append(one("a", "bc"), one("c\n", "d\n")...), "bd\n"},
		"all, without overlap":       {"aaaaa", []edit.Edit{{Old: "aa", New: "b", All: true}}, "bba"},
		"an empty file":              {"", one("", "a\n"), "a\n"},
	} {
		if r, err := edit.Apply(c.before, c.edits, roomy); err != nil || r.Content != c.after {
			t.Errorf("%s: got %q, %v; want %q", name, r.Content, err, c.after)
		}
	}
}

func TestRefusedEditShowsWhy(t *testing.T) {
	const source = "func f() {\n\tif ready {\n\t\tstart()\n\t}\n\treturn total\n}\n// caf\xe9 au lait\n"
	for name, c := range map[string]struct {
		before string
		edits  []edit.Edit
		code   fault.Code
		says   string
	}{
		"a trailing space":    {source, one("return total \n", ""), edit.NoMatch, "line 5, where the file has the end of the line and oldText has a space"},
		"one in the file":     {"a\ntotal \nb\n", one("total\nb", ""), edit.NoMatch, "line 2, where the file has a space"},
		"spaces for tabs":     {source, one("    if ready {\n        start()", ""), edit.NoMatch, `file:    "\tif ready {"`},
		"a wrong first word":  {source, one("yield total\n}", ""), edit.NoMatch, `file:    "\treturn total"`},
		"a no-break space":    {"let\u00a0value", one("let value", ""), edit.NoMatch, "U+00A0"},
		"a replacement mark":  {source, one("caf\uFFFD au", ""), edit.NoMatch, "line 7, where the file has the byte 0xE9"},
		"past the end":        {"first\nlast", one("last\n", ""), edit.NoMatch, "line 2, where the file has nothing"},
		"nothing like it":     {source, one("zebra quux", ""), edit.NoMatch, "nothing there is close"},
		"the second edit":     {source, append(one("ready", "set"), one("ready", "go")...), edit.NoMatch, "edit 2"},
		"twice":               {"x\ny\r\nx\n", one("x", ""), edit.Ambiguous, "2 times, at lines 1, 3"},
		"overlapping":         {"aaa", one("aa", ""), edit.Ambiguous, "2 times"},
		"empty":               {"a", one("", "b"), fault.InvalidArgument, "empty"},
		"binary":              {"a\x00b", one("a", ""), edit.NotText, "binary"},
		"malformed UTF-16":    {"\xff\xfea\x00\x00\xd8", one("a", ""), edit.NotText, "malformed"},
		"explosive growth":    {strings.Repeat("a", 50_000), []edit.Edit{{Old: "a", New: strings.Repeat("b", roomy), All: true}}, fault.TooLarge, "limit"},
		"a very common match": {strings.Repeat("a", 200_000), []edit.Edit{{Old: "a", All: true}}, fault.TooLarge, "100000 times"},
	} {
		if _, err := edit.Apply(c.before, c.edits, roomy); fault.CodeOf(err) != c.code || !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%s: got %v; want %s with %q", name, err, c.code, c.says)
		}
	}
}

type author struct{ *rand.Rand }

func (a author) write(most int, pieces ...string) string {
	var s strings.Builder
	for range a.IntN(most + 1) {
		s.WriteString(pieces[a.IntN(len(pieces))])
	}
	return s.String()
}

func TestRandomEditKeepsEveryByteOutsideItsMatch(t *testing.T) {
	a := author{rand.New(rand.NewPCG(1, 1))}
	for range 5000 {
		junk := []string{"a", " ", "\t", "\n", "\r\n", "x\rx", "é", "\xe9", "\xff", "\uFEFF", "😀"}
		head, tail := "."+a.write(20, junk...), a.write(20, junk...)
		match := "<" + a.write(6, "m", "\n", "\r\n", "é") + ">"
		replacement := a.write(6, "<", "m", "\n", "$1", ">", "è")
		r, err := edit.Apply(head+match+tail, one(strings.ReplaceAll(match, "\r", ""), replacement), roomy)
		middle, keptHead := strings.CutPrefix(r.Content, head)
		middle, keptTail := strings.CutSuffix(middle, tail)
		if err != nil || !keptHead || !keptTail || strings.ReplaceAll(middle, "\r\n", "\n") != replacement {
			t.Fatalf("%q + %q + %q with %q gave %q, %v", head, match, tail, replacement, r.Content, err)
		}
	}
}

func TestRandomEditOfAnySavedFormIsTheEditOfTheCleanFile(t *testing.T) {
	a := author{rand.New(rand.NewPCG(2, 2))}
	for range 2000 {
		old, replacement := "<"+a.write(4, "m", "\n", "😀")+">", a.write(5, "<", "n", "\n", "😁")
		clean := a.write(9, "a", "\n", "Ċ") + "\n" + old + a.write(9, "a", "\n", old)
		enc := []text.Encoding{text.UTF8, text.UTF8BOM, text.UTF16LE, text.UTF16BE}[a.IntN(4)]
		ending := []string{"\n", "\r\n"}[a.IntN(2)]
		save := func(s string) string {
			body, err := enc.Codec().NewEncoder().String(strings.ReplaceAll(s, "\n", ending))
			rootstest.Must(t, err)
			return enc.BOM() + body
		}
		r, err := edit.Apply(save(clean), []edit.Edit{{Old: old, New: replacement, All: true}}, roomy)
		if want := save(strings.ReplaceAll(clean, old, replacement)); err != nil || r.Content != want {
			t.Fatalf("%q as %s with %q: got %q, %v; want %q", clean, enc, ending, r.Content, err, want)
		}
		appended, err := edit.Append(save(clean), replacement, roomy)
		if want := save(clean + replacement); err != nil || appended != want {
			t.Fatalf("appending gave %q, %v; want %q", appended, err, want)
		}
	}
}

func TestRandomDiffsApplyWithGit(t *testing.T) {
	a := author{rand.New(rand.NewPCG(3, 3))}
	before, after := rootstest.Tree{}, rootstest.Tree{}
	var patch strings.Builder
	for len(after) < 1000 {
		pieces := []string{"a", "b\n", "c\n", "\n", "d\r\n", "\xe9", "-- ", fmt.Sprintln(a.IntN(9))}
		content := a.write(1, "\uFEFF") + a.write(1+a.IntN(90), pieces...)
		var edits []edit.Edit
		for range 1 + a.IntN(3) {
			from := a.IntN(len(content) + 1)
			edits = append(edits, edit.Edit{Old: content[from:min(len(content), from+1+a.IntN(12))], New: a.write(4, pieces...), All: true})
		}
		r, err := edit.Apply(content, edits, roomy)
		if err != nil || !r.Changed() {
			continue
		}
		name := fmt.Sprint(len(after), a.write(1, " with space", "é", "\t\"\\"))
		before[name], after[name] = content, r.Content
		patch.WriteString(r.Diff(name, roomy))
	}
	dir := t.TempDir()
	before.Write(t, dir)
	git := rootstest.Git(t, dir, "apply", "--verbose", "--whitespace=nowarn")
	git.Stdin = strings.NewReader(patch.String())
	if out, err := git.CombinedOutput(); err != nil || bytes.Contains(out, []byte("offset")) {
		t.Fatalf("git apply: %v\n%s", err, out[max(0, len(out)-2000):])
	}
	for name, got := range rootstest.Read(t, dir) {
		if got != after[name] {
			t.Errorf("%q: git made %q of %q, and the edit %q", name, got, before[name], after[name])
		}
	}
}

func TestDiffShowsOnlyTheLinesThatChanged(t *testing.T) {
	r, err := edit.Apply("1\n2\n3\n4\n5\n6\n7\n8\n9\n", one("4\n5\n6\n", "4\nfive\n6\n"), roomy)
	rootstest.Must(t, err)
	if got, want := r.Diff("f", roomy), "--- a/f\n+++ b/f\n@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n"; got != want {
		t.Errorf("got\n%s", got)
	}
}

func FuzzEdit(f *testing.F) {
	f.Add("a\r\nb\xe9\n", "a\n", "x\ny\n", false)
	f.Add("\xff\xfea\x00a\x00", "a", "é", true)
	f.Add("\tone two \n", "  one two\n", "", false)
	f.Fuzz(func(t *testing.T, content, old, replacement string, all bool) {
		r, err := edit.Apply(content, []edit.Edit{{Old: old, New: replacement, All: all}}, roomy)
		if err != nil {
			if fault.CodeOf(err) == fault.Internal || !utf8.ValidString(err.Error()) {
				t.Errorf("not a fault that can be shown: %q", err)
			}
			return
		}
		if r.Changed() == (r.Content == content) && utf8.ValidString(old+" "+replacement) || r.Changed() != strings.Contains(r.Diff("f", roomy), "@@") {
			t.Errorf("Changed is %v, for %q with the diff %q", r.Changed(), r.Content, r.Diff("f", roomy))
		}
		if enc, _ := text.Sniff([]byte(content)); enc.Wide() || strings.Contains(old+replacement, "\r") || strings.Contains(content, "\r\r") {
			return
		}
		want := strings.ReplaceAll(strings.ReplaceAll(content, "\r\n", "\n"), old, replacement)
		if got := r.Content; strings.ReplaceAll(got, "\r", "") != strings.ReplaceAll(want, "\r", "") {
			t.Errorf("got %q, want %q but for line endings", got, want)
		}
	})
}
