package edit

import (
	"strconv"
	"strings"

	"bulkhead/internal/fault"
)

func toLF(s string) string   { return strings.ReplaceAll(s, "\r\n", "\n") }
func toCRLF(s string) string { return strings.ReplaceAll(toLF(s), "\n", "\r\n") }

// plan finds where e applies in s. The splices are in order and do not overlap.
func plan(s string, e Edit, subject fault.Term) ([]splice, error) {
	if e.Old == "" && s != "" {
		return nil, fault.New(fault.InvalidArgument, "%s is empty", subject).
			Next("To insert, put a neighbouring line in both %s and %s. To add at the end, use %s.", OldText, NewText, AppendText)
	}
	// An edit that changes only line endings, or that has a lone CR, is matched byte for byte.
	// In any other edit, a CRLF was merely copied from a read, and matches either ending.
	oldLF, newLF := toLF(e.Old), toLF(e.New)
	aboutEndings := oldLF == newLF || strings.Contains(oldLF, "\r")
	literal := aboutEndings && strings.Contains(e.Old, "\r") && strings.Contains(s, e.Old)
	view, old := s, e.Old
	if !literal {
		view, old = toLF(s), oldLF
	}
	starts := occurrences(view, old, e.All)
	switch {
	case len(starts) == 0:
		return nil, explainNoMatch(view, old, subject)
	case len(starts) > 1 && !e.All:
		return nil, ambiguous(view, starts, subject)
	}
	if len(view) < len(s) {
		return acrossCRLF(s, starts, old, newLF), nil
	}
	if old != e.Old {
		e.New = newLF
	}
	splices := make([]splice, len(starts))
	for i, start := range starts {
		splices[i] = splice{start, start + len(old), e.New}
	}
	return splices, nil
}

// maxListed is how many places an ambiguous match names.
const maxListed = 20

// occurrences lists where old starts in s. Unless all is set, overlapping matches count,
// because "aa" does not say which part of "aaa" it means.
func occurrences(s, old string, all bool) (starts []int) {
	step, limit := 1, maxListed
	if all {
		step, limit = max(1, len(old)), MaxMatches
	}
	for from := 0; from <= len(s) && len(starts) <= limit; {
		i := strings.Index(s[from:], old)
		if i < 0 {
			break
		}
		starts = append(starts, from+i)
		from += i + step
	}
	return starts
}

// ambiguous refuses text that matches more than once, because changing the wrong match would lose
// work silently.
func ambiguous(s string, starts []int, subject fault.Term) error {
	lines := make([]string, 0, maxListed)
	line, counted := 1, 0
	for _, start := range starts[:min(len(starts), maxListed)] {
		line, counted = line+strings.Count(s[counted:start], "\n"), start
		lines = append(lines, strconv.Itoa(line))
	}
	count := strconv.Itoa(len(starts))
	if len(starts) > maxListed {
		count = "more than " + strconv.Itoa(maxListed)
	}
	return fault.New(Ambiguous, "%s occurs %s times, at lines %s", subject, count, strings.Join(lines, ", ")).
		Next("Add nearby lines to make it unique, or set %s.", ReplaceAll)
}

// acrossCRLF turns matches that were found in toLF(s) into splices of s itself. New lines get
// the ending of the line on which the change starts.
func acrossCRLF(s string, starts []int, old, replacement string) []splice {
	// The start and the end that the two texts share are left alone, so they keep their line
	// endings.
	head := commonPrefix(old, replacement)
	tail := commonSuffix(old[head:], replacement[head:])
	withLF := replacement[head : len(replacement)-tail]
	withCRLF := toCRLF(withLF)

	raw, seen := 0, 0
	advance := func(to int) int {
		for ; seen < to; seen++ {
			if strings.HasPrefix(s[raw:], "\r\n") {
				raw++
			}
			raw++
		}
		return raw
	}
	splices := make([]splice, len(starts))
	lastBreak, lineEnd := strings.LastIndexByte(s, '\n'), -1
	for i, start := range starts {
		sp := splice{start: advance(start + head), end: advance(start + len(old) - tail), with: withLF}
		if from := min(sp.start, lastBreak); from > lineEnd {
			lineEnd = from + strings.IndexByte(s[from:], '\n')
		}
		if strings.HasSuffix(s[:lineEnd], "\r") {
			sp.with = withCRLF
		}
		splices[i] = sp
	}
	return splices
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
