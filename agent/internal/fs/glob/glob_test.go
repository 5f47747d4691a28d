package glob_test

import (
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/glob"
	"bulkhead/internal/fault"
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
		{"app/[id]/**", "app/[id]/p app/i/p", "app/x/p app/[i]/p"},
		{"**/[id]/[a-c]*.{ts,tsx}", "app/[id]/a.ts d/b1.tsx", "app/[id]/z.ts"},
		{"[[...slug]].{js,ts} {{name}}/*.{py,txt}", "[[...slug]].ts {{name}}/a.py name/a.py", "{{name}}/a.js"},
		{`{a,b} x\y {app/[id],lib}/*`, `a {a,b} x\y xy app/[id]/p lib/p`, "c"},
		{"caf\u00e9* nai\u0308ve", "cafe\u0301.txt CAF\u00c9 na\u00efve na\u200b\u00efve", "cafe naive"},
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

func TestOnlyGlobsThatExpandTooFarAreRefused(t *testing.T) {
	for pattern, refused := range map[string]bool{
		strings.Repeat("{", 1000) + "a" + strings.Repeat("}", 1000): true,
		strings.Repeat("{a,", 100) + strings.Repeat("}", 100):       true,
		strings.Repeat("*{a,b}", 70):                                true,
		strings.Repeat("[a]/", 70):                                  true,
		"{" + strings.Repeat("some-name.go,", 200) + "}":            false,
		"{a,b,c}/**/{d,e,f}/*.{test,spec}.{js,jsx,ts,tsx,mjs,cjs}":  false,
		"[a]/[b]/[c]/[d]/[e]/" + strings.Repeat("[0-9]", 20):        false,
	} {
		if _, err := glob.Compile(pattern); (err != nil) != refused || refused && fault.CodeOf(err) != fault.TooLarge {
			t.Errorf("%.60s: %v", pattern, err)
		}
	}
}
