package glob_test

import (
	"strings"
	"testing"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/glob"
)

func TestPatternsArePlacedAsInAGitignore(t *testing.T) {
	for _, c := range []struct{ patterns, covered, spared string }{
		{"*.go", "a.go d/a.go D/A.GO", "a.gox go"},
		{"build/", "build x/build build/y", "builder"},
		{"src/*.ts", "src/a.ts", "x/src/a.ts src/d/a.ts"},
		{"./a /b", "a b a/x", "x/a x/b"},
		{"**/gen/**", "gen/a x/gen/a/b", "general/a"},
		{"src/**/*.{ts,tsx}", "src/a.ts src/d/e/a.tsx", "src/a.js"},
		{`\[id\].ts a\*b`, "[id].ts a*b", "i.ts axb"},
		{"*.log !keep.log", "a.log", "keep.log d/keep.log"},
	} {
		list, err := glob.Compile(strings.Fields(c.patterns)...)
		if err != nil {
			t.Fatal(err)
		}
		for want, paths := range map[bool]string{true: c.covered, false: c.spared} {
			for path := range strings.FieldsSeq(paths) {
				if list.Covers(path) != want {
					t.Errorf("%s covers %s: %v", c.patterns, path, !want)
				}
			}
		}
	}
}

func TestMalformedPatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{"", "!", "/", "[a", "{a,b"} {
		if _, err := glob.Compile(pattern); fault.CodeOf(err) != fault.InvalidArgument {
			t.Errorf("%q: %v", pattern, err)
		}
	}
}
