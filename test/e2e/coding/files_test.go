package coding_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// expect checks the whole of a reply, with its notices.
func expect(t *testing.T, s *rig.Session, tool string, args rig.Args, want string) {
	t.Helper()
	if got := s.OK(t, tool, args).String(); got != want {
		t.Errorf("%s %v gave:\n%s\nand should give:\n%s", tool, args, got, want)
	}
}

func TestAReadHasLineNumbersAndTheLength(t *testing.T) {
	t.Parallel()
	saved := map[string]string{
		"plain": "a\nb\nc\n", "unfinished": "a\nb\nc", "windows": "\uFEFFa\r\nb\r\nc\r\n", "utf16": "\xff\xfea\x00\n\x00b\x00\n\x00c\x00\n\x00",
	}
	s := coding(t, rig.Tree(t, saved))
	for name := range saved {
		expect(t, s, "file_read", rig.Args{"file_path": name, "description": "Look"}, "1\ta\n2\tb\n3\tc\n[3 lines in all]")
		expect(t, s, "file_read", rig.Args{"file_path": name, "offset": 2, "limit": 1}, "2\tb\n[3 lines in all; read on with offset=3]")
		expect(t, s, "file_read", rig.Args{"path": name, "offset": -2}, "2\tb\n3\tc\n[3 lines in all]")
		s.Refused(t, "file_read", rig.Args{"file_path": name, "offset": 9}, ": "+name+" has 3 lines")
	}
	s.OK(t, "file_write", rig.Args{"file_path": "empty", "content": ""})
	expect(t, s, "file_read", rig.Args{"file_path": "empty"}, "[The file is empty.]")
}

func TestPagesOfAReadAddUpToTheFile(t *testing.T) {
	t.Parallel()
	content := strings.Repeat("x\n", 3000) + strings.Repeat("é", 3000) + "\nend\n"
	s := coding(t, rig.Tree(t, map[string]string{"f": content}), "--max-reply=2k")
	footer := regexp.MustCompile(`\[3002 lines in all(?:; read on with offset=(\d+)(?: column=(\d+))?)?\]$`)
	lines := map[int]string{}
	for args := (rig.Args{"file_path": "f"}); args["offset"] != ""; {
		text := s.OK(t, "file_read", args).String()
		next := footer.FindStringSubmatch(text)
		if next == nil {
			t.Fatalf("the page does not end in a footer:\n%s", text)
		}
		for line := range strings.Lines(strings.TrimSuffix(text, next[0])) {
			var number int
			var part string
			_, err := fmt.Sscan(line, &number, &part)
			rig.Must(t, err)
			lines[number] += part
		}
		args["offset"], args["column"] = next[1], "0"+next[2]
	}
	for i, want := range strings.Fields(content) {
		if lines[i+1] != want {
			t.Fatalf("line %d was read as %q", i+1, lines[i+1])
		}
	}
}

func TestWritesAndEditsCanBeUndone(t *testing.T) {
	t.Parallel()
	root := rig.Tree(t, map[string]string{"dos.txt": "one\r\ntwo\r\none\r\n"})
	s := coding(t, root, "--shell")
	expect(t, s, "file_write", rig.Args{"file_path": root + "/src/a.go", "content": "package a\n"}, "Created src/a.go (10 bytes)")
	expect(t, s, "file_edit", rig.Args{"file_path": "dos.txt", "old_string": "one\ntwo", "new_string": "one\n2"}, "Edited dos.txt (1 replacement)")
	s.Refused(t, "file_edit", rig.Args{"file_path": "dos.txt", "old_string": "one", "new_string": "1"}, "old_string occurs 2 times", "replace_all")
	expect(t, s, "file_edit", rig.Args{"file_path": "dos.txt", "old_string": "one", "new_string": "1", "replace_all": true}, "Edited dos.txt (2 replacements)")
	rig.Holds(t, root+"/dos.txt", "1\r\n2\r\n1\r\n")

	undone := s.OK(t, "restore_checkpoint", rig.Args{"description": "Undo it"}).String() + s.OK(t, "list_checkpoints", nil).String()
	rig.Holds(t, root+"/dos.txt", "one\r\n2\r\none\r\n")
	if strings.Contains(undone, root) {
		t.Errorf("undo shows an absolute path:\n%s", undone)
	}
	s.Refused(t, "file_read", rig.Args{"file_path": "dos.txt", "lines": 3}, `unknown argument "lines"`)
	s.Refused(t, "file_read", rig.Args{"file_path": "dos.txt", "limit": -1}, "must be at least 1")
}

func TestSearchesGivePlainLines(t *testing.T) {
	t.Parallel()
	root := rig.Tree(t, map[string]string{
		"a.go": "1\nfunc A\n3\nfunc B\n", "src/b.go": "func C\n", "src/c.md": "FUNC\n", ".gitignore": "out\n", "out/d.go": "func D\n",
	})
	s := coding(t, root)
	for _, c := range []struct {
		tool string
		args rig.Args
		want string
	}{
		{"grep", rig.Args{"pattern": "func ", "-n": true}, "a.go:2:func A\na.go:4:func B\nsrc/b.go:1:func C"},
		{"grep", rig.Args{"pattern": "func ", "output_mode": "files_with_matches", "-C": 2}, "a.go\nsrc/b.go"},
		{"grep", rig.Args{"pattern": "func ", "output_mode": "count", "include_ignored": true}, "a.go:2\nout/d.go:1\nsrc/b.go:1"},
		{"grep", rig.Args{"pattern": "func ", "output_mode": "count", "path": "a.go"}, "a.go:2"},
		{"grep", rig.Args{"pattern": "func", "-i": true, "glob": "*.md"}, "src/c.md:1:FUNC"},
		{"grep", rig.Args{"pattern": "func A", "-A": 1}, "a.go:2:func A\na.go-3-3"},
		{"grep", rig.Args{"pattern": "func A", "-B": 1}, "a.go-1-1\na.go:2:func A"},
		{"grep", rig.Args{"pattern": "func ", "head_limit": 1, "offset": 1}, "a.go:4:func B\n[There are more. Narrow the search, or go on with offset=2]"},
		{"grep", rig.Args{"pattern": "func ", "offset": 7}, "The offset is past the end: the search has 3 results."},
		{"glob", rig.Args{"pattern": "**/*.go"}, "a.go\nsrc/b.go"},
		{"glob", rig.Args{"pattern": "./*"}, ".gitignore\na.go\nsrc/"},
		{"glob", rig.Args{"pattern": "*", "path": root + "/src"}, "src/b.go\nsrc/c.md"},
		{"glob", rig.Args{"pattern": root + "/*.go"}, "a.go"},
		{"glob", rig.Args{"pattern": root + "/src/b.go"}, "src/b.go"},
		{"glob", rig.Args{"pattern": "d.go"}, "No matches. include_ignored also searches what .gitignore lists."},
	} {
		expect(t, s, c.tool, c.args, c.want)
	}
}

func TestASearchStopsEarly(t *testing.T) {
	t.Parallel()
	root := rig.Tree(t, map[string]string{"f": strings.Repeat("func\n", 900)})
	if text := coding(t, root).OK(t, "grep", rig.Args{"pattern": "func"}).Text; !strings.HasSuffix(text, "f:50:func\n[There are more. Narrow the search, or go on with offset=50]") {
		t.Error(text)
	}
	text := coding(t, root, "--max-reply=2k").OK(t, "grep", rig.Args{"pattern": "func", "limit": 0}).Text
	shown := strings.Count(text, "\n")
	rig.Contains(t, text, fmt.Sprintf("f:%d:func\n[There are more. Narrow the search, or go on with offset=%[1]d]", shown))
}
