package edit

import (
	"fmt"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// explainNoMatch finds where old comes closest to occurring in s, and shows the first
// character at which the two differ.
func explainNoMatch(s, old string, subject fault.Term) error {
	inFile, inOld, found := closestMatch(s, old)
	if !found {
		return fault.New(NoMatch, "%s is not in the file, and nothing there is close to it", subject).
			Next("Read the file again and copy the text exactly. Nothing was changed.")
	}
	if back := commonSuffix(s[:inFile], old[:inOld]); back < inOld {
		inFile, inOld = inFile-back-1, inOld-back-1
	} else {
		ahead := commonPrefix(s[inFile:], old[inOld:])
		inFile, inOld = inFile+ahead, inOld+ahead
	}
	inFileText, inOldText := describe(s, inFile), describe(old, inOld)
	inFile = max(inFile, 0)
	line := 1 + strings.Count(strings.TrimSuffix(s[:min(inFile+1, len(s))], "\n"), "\n")
	problem := fault.New(NoMatch, "%s is not in the file. The nearest text is on line %d, where the file has %s and %s has %s:\n  file:    %q\n  %s: %q\nNothing was changed",
		subject, line, inFileText, OldText, inOldText, lineAround(s, inFile), OldText, lineAround(old, inOld))
	if strings.HasPrefix(inFileText, "the byte") {
		return problem.Next("That byte cannot be typed, so choose an %s that stops short of it.", OldText)
	}
	return problem.Next("Copy the text exactly as the file has it.")
}

// closestMatch finds the longest start or end of old that occurs in s, ignoring white space.
// It returns the offset of that part in each.
func closestMatch(s, old string) (inFile, inOld int, found bool) {
	haystack, needle := withoutSpace(s), withoutSpace(old)
	head := sort.Search(len(needle), func(n int) bool { return !strings.Contains(haystack, needle[:n+1]) })
	tail := sort.Search(len(needle), func(n int) bool { return !strings.Contains(haystack, needle[len(needle)-n-1:]) })
	// A few letters can match by chance, and would point at an unrelated line.
	if best := max(head, tail); best == 0 || best < min(len(needle), 4) {
		return 0, 0, false
	}
	if head >= tail {
		return originalOffset(s, strings.Index(haystack, needle[:head])), originalOffset(old, 0), true
	}
	from := len(needle) - tail
	return originalOffset(s, strings.Index(haystack, needle[from:])), originalOffset(old, from), true
}

// isSpaceOrInvalid is true of white space, and of bytes that a read shows as U+FFFD.
func isSpaceOrInvalid(r rune) bool { return r == utf8.RuneError || unicode.IsSpace(r) }

func withoutSpace(s string) string {
	return strings.Map(func(r rune) rune {
		if isSpaceOrInvalid(r) {
			return -1
		}
		return r
	}, s)
}

// originalOffset gives the offset in s of byte n of withoutSpace(s).
func originalOffset(s string, n int) int {
	for i, r := range s {
		if isSpaceOrInvalid(r) {
			continue
		}
		if n < utf8.RuneLen(r) {
			return i + n
		}
		n -= utf8.RuneLen(r)
	}
	return len(s)
}

func describe(s string, at int) string {
	if at < 0 || at >= len(s) {
		return "nothing"
	}
	r, size := utf8.DecodeRuneInString(s[text.RuneStart(s, at):])
	switch {
	case r == utf8.RuneError && size == 1, text.RuneStart(s, at)+size <= at:
		return fmt.Sprintf("the byte 0x%02X, which is not UTF-8,", s[at])
	case r == ' ':
		return "a space"
	case r == '\t':
		return "a tab"
	case r == '\n':
		return "the end of the line"
	}
	return fmt.Sprintf("%q (%U)", r, r)
}

// lineAround gives the line that holds the offset at. Of a long line it gives only the part
// near at.
func lineAround(s string, at int) string {
	const reach = 100
	if at == len(s) {
		s = strings.TrimSuffix(s, "\n")
		at = len(s)
	}
	from, to := text.RuneStart(s, max(0, at-reach)), text.RuneStart(s, min(len(s), at+reach))
	at = max(from, min(at, to))
	rest, _, _ := strings.Cut(s[at:to], "\n")
	return s[from+strings.LastIndexByte(s[from:at], '\n')+1:at] + rest
}
