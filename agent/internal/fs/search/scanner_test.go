package search

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// agreeWithRegexp checks the needles, the automaton and the scanner together
// against package regexp applied to one line at a time. It returns the number
// of matching lines.
func agreeWithRegexp(t *testing.T, source, content string, context, size int) (matches int) {
	t.Helper()
	p, err := compile(source, false, false)
	if err != nil {
		return 0
	}
	reference := regexp.MustCompile(source)
	var lines []string
	for line := range strings.Lines(content) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	var want, got []string
	for i, line := range lines {
		if slices.ContainsFunc(lines[max(0, i-context):min(len(lines), i+context+1)], reference.MatchString) {
			want = append(want, fmt.Sprint(i+1, reference.MatchString(line)))
		}
	}
	err = newScanner(p, Context{context, context}, size, func(l Line) bool {
		got = append(got, fmt.Sprint(l.Number, l.Match))
		if l.Match {
			matches++
		}
		if line := lines[l.Number-1]; len(line) < min(size-2, excerptSize/3) && l.Text != string([]rune(line)) {
			t.Errorf("line %d is %q, and was shown as %q", l.Number, line, l.Text)
		}
		return true
	}).scan(t.Context(), "f", strings.NewReader(content))
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("%q in %q with a buffer of %d: got %q (%v), want %q", source, content, size, got, err, want)
	}
	return matches
}

func TestRandomPatternsFindWhatPackageRegexpFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	some := func(most int, choices ...string) string {
		var s strings.Builder
		for range 1 + random.IntN(most) {
			s.WriteString(choices[random.IntN(len(choices))])
		}
		return s.String()
	}
	matches := 0
	for range 4000 {
		source := some(1, "", "", "(?i)") + some(4, "a", "Z", "k", "s", "Qx", "é", "Я", "日", " ", ".", `\w+`, `\s`, `\b`, `\B`, "^", "$", "|",
			"(Qx|Zé)", "(?i:qX)", "(a|)", "Z*", "(Qx)+", "k?", "[^a]", "[Qk]", "Z{2}", `\r`, `\x{FFFD}`, `\pL`, `[^\x00-\x{10FFFF}]`)
		content := "x" + some(60, "a", "Z", "z", "K", "\u212A", "ſ", "s", "Qx", "qX", "é", "É", "я", "日", " ", "\xe9", "\r", "\n", "\n", "\r\n")
		matches += agreeWithRegexp(t, source, content, random.IntN(3), 8+random.IntN(80))
	}
	if matches < 2000 {
		t.Errorf("only %d lines matched, so the patterns test little", matches)
	}
}

func TestPatternWithMoreStatesThanTheCacheHoldsIsStillRight(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	content := make([]byte, 40_000)
	for i := range content {
		content[i] = "aaaaaaaaaaaaaaaaaaaabbbbbbbbbbbbbbbbbbbb\n"[random.IntN(41)]
	}
	if agreeWithRegexp(t, "a[ab]{14}$", string(content), 0, 4096) == 0 {
		t.Error("nothing matched")
	}
}

func FuzzContentSearch(f *testing.F) {
	f.Add(`(?i)\w+dead(line|lock)\(|^é$`, "SetDeadline(\r\nÉ\n\xff", uint8(9))
	f.Fuzz(func(t *testing.T, source, content string, size uint8) {
		if !strings.Contains(content, "\x00") {
			agreeWithRegexp(t, source, "x"+content, int(size%3), 8+int(size))
		}
	})
}
