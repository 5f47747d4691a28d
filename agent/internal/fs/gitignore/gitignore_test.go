package gitignore_test

import (
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/gitignore"
)

// The comparison with git itself is in package walk, which reads the files.

func TestManyStarsDoNotTakeExponentialTime(t *testing.T) {
	rules := new(gitignore.Rules).With(".", []byte(strings.Repeat("*a", 40)+"*b*\n"+strings.Repeat("**/a/", 40)+"b\n"))
	if rules.Covers(strings.Repeat("a/", 200)+strings.Repeat("a", 200), false) {
		t.Error("a path with no b was matched")
	}
}

func TestRulesApplyOnlyBelowTheirDirectory(t *testing.T) {
	rules := new(gitignore.Rules).With(".", []byte("*.o\n")).With("lib", []byte("!keep.o\n/gen\n"))
	for path, want := range map[string]bool{"keep.o": true, "lib/keep.o": false, "lib2/keep.o": true, "lib/gen/x": true, "lib/x/gen": false, "gen": false} {
		if got := rules.Covers(path, false); got != want {
			t.Errorf("%s: ignored is %v", path, got)
		}
	}
}

// Whatever a file holds, a later line that spells out a path decides it, and
// its line endings and BOM change nothing.
func FuzzIgnoreFile(f *testing.F) {
	f.Add("*\n!*/\n!*.go\n", "a/b.go")
	f.Add("a/**\n[[:alpha:]-z]\\ \n[!", "a/[x] ")
	f.Fuzz(func(t *testing.T, content, path string) {
		ignores := func(content string) bool { return new(gitignore.Rules).With(".", []byte(content)).Match(path, false) }
		plain := ignores(content)
		if !strings.ContainsAny(content, "\r\uFEFF") && ignores("\uFEFF"+strings.ReplaceAll(content, "\n", "\r\n")) != plain {
			t.Error("a BOM and CRLF changed the answer")
		}
		if strings.ContainsAny(path, "\x00\r\n") || strings.Contains("/"+path+"/", "//") {
			return
		}
		var exact strings.Builder
		for _, b := range []byte(path) {
			exact.Write([]byte{'\\', b})
		}
		if !ignores(content+"\n/"+exact.String()) || ignores(content+"\n!/"+exact.String()) {
			t.Error("the last line did not decide")
		}
	})
}
