package edit

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"bulkhead/agent/internal/fs/text"
)

const (
	contextLines = 3
	// maxLineDiff is the size of the largest changed stretch in which a line diff looks for
	// lines that stayed the same.
	maxLineDiff = 256 << 10
)

// unchanged is a stretch of text that no edit touched, with its offsets before and after the
// edits. Tracking these makes the diff exact and its cost proportional to the change.
// Comparing the two files would be a guess, and would cost time proportional to the file.
type unchanged struct{ before, after, length int }

// subtract removes from runs the text that the splices replace, and updates the offsets of the
// rest.
func subtract(runs []unchanged, splices []splice) []unchanged {
	out := make([]unchanged, 0, len(runs)+len(splices))
	shift := 0
	for _, r := range runs {
		from, end := r.after, r.after+r.length
		keep := func(to int) {
			if to > from {
				out = append(out, unchanged{r.before + from - r.after, from + shift, to - from})
			}
		}
		for len(splices) > 0 && splices[0].start < end {
			sp := splices[0]
			keep(sp.start)
			if from = max(from, sp.end); sp.end > end {
				break // The splice reaches into the next stretch as well.
			}
			shift += len(sp.with) - (sp.end - sp.start)
			splices = splices[1:]
		}
		keep(end)
	}
	return out
}

// changes lists the replaced stretches of whole lines.
func (r Result) changes() (changes []splice) {
	before, after := 0, 0
	upTo := func(next unchanged) {
		old, replacement := r.before[before:next.before], r.after[after:next.after]
		if len(old)+len(replacement) > maxLineDiff {
			changes = append(changes, splice{before, next.before, replacement})
		} else if old != replacement {
			for _, e := range udiff.Lines(old, replacement) {
				changes = append(changes, splice{before + e.Start, before + e.End, e.New})
			}
		}
		before, after = next.before+next.length, next.after+next.length
	}
	for _, kept := range r.kept {
		if kept = r.wholeLines(kept); kept.length > 0 {
			upTo(kept)
		}
	}
	upTo(unchanged{before: len(r.before), after: len(r.after)})
	return changes
}

// wholeLines shrinks k to the lines that are whole both before and after the edits.
func (r Result) wholeLines(k unchanged) unchanged {
	startsLine := func(s string, at int) bool { return at == 0 || s[at-1] == '\n' }
	shared := r.before[k.before : k.before+k.length]
	if k.before+k.length < len(r.before) || k.after+k.length < len(r.after) {
		shared = shared[:strings.LastIndexByte(shared, '\n')+1]
	}
	skip := 0
	if !startsLine(r.before, k.before) || !startsLine(r.after, k.after) {
		_, rest, _ := strings.Cut(shared, "\n")
		skip = len(shared) - len(rest)
	}
	return unchanged{k.before + skip, k.after + skip, len(shared) - skip}
}

// Diff gives the change as a unified diff of the file called name, which `git apply` accepts.
// For a UTF-16 file it is a diff of the decoded text. It stops once it is longer than limit,
// and is empty when nothing changed.
func (r Result) Diff(name string, limit int) string { return r.diff(name, &printer{limit: limit}) }

// AbridgedDiff is Diff with long lines shortened to the text around their changes.
func (r Result) AbridgedDiff(name string, limit int) string {
	return r.diff(name, &printer{limit: limit, abridge: true})
}

func (r Result) diff(name string, p *printer) string {
	if !r.Changed() {
		return ""
	}
	before, after := r.sides()
	fmt.Fprintf(&p.out, "--- %s\n+++ %s\n", label("a/"+name), label("b/"+name))
	s, line, counted, added, shift := r.before, 1, 0, 0, 0
	for changes := r.changes(); len(changes) > 0 && p.out.Len() <= p.limit; {
		n := 1
		for n < len(changes) && linesAhead(s, changes[n-1].end, 2*contextLines) >= changes[n].start {
			n++
		}
		from, to := linesBack(s, changes[0].start, contextLines), linesAhead(s, changes[n-1].end, contextLines)
		line, counted = line+strings.Count(s[counted:from], "\n"), from
		oldLines, grown := text.CountLines(s[from:to]), 0
		for _, c := range changes[:n] {
			grown += text.CountLines(c.with) - text.CountLines(s[c.start:c.end])
		}
		fmt.Fprintf(&p.out, "@@ -%s +%s @@\n", span(line, oldLines), span(line+added, oldLines+grown))
		for _, c := range changes[:n] {
			p.lines(' ', before, from, c.start)
			p.lines('-', before, c.start, c.end)
			p.lines('+', after, c.start+shift, c.start+shift+len(c.with))
			from, shift = c.end, shift+len(c.with)-(c.end-c.start)
		}
		p.lines(' ', before, from, to)
		changes, added = changes[n:], added+grown
	}
	return p.out.String()
}

type printer struct {
	out     strings.Builder
	limit   int
	abridge bool
}

func (p *printer) lines(mark byte, s side, from, to int) {
	for line := range strings.Lines(s.text[from:to]) {
		if p.out.Len() > p.limit {
			return
		}
		p.out.WriteByte(mark)
		if p.abridge && len(line) > longLine {
			// A quarter of the limit leaves room for the line that replaces this one.
			p.out.WriteString(s.abridge(from, from+len(line), p.limit/4))
		} else {
			p.out.WriteString(line[:min(len(line), p.limit)])
		}
		from += len(line)
		if !strings.HasSuffix(line, "\n") {
			p.out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

func span(first, count int) string {
	if count == 0 {
		first--
	}
	return fmt.Sprintf("%d,%d", first, count)
}

func linesBack(s string, at, n int) int {
	for ; n > 0 && at > 0; n-- {
		at = strings.LastIndexByte(s[:at-1], '\n') + 1
	}
	return at
}

func linesAhead(s string, at, n int) int {
	for ; n > 0 && at < len(s); n-- {
		_, rest, _ := strings.Cut(s[at:], "\n")
		at = len(s) - len(rest)
	}
	return at
}

// label writes a file's name as git does in a diff.
func label(name string) string {
	var quoted []byte
	for _, b := range []byte(name) {
		if b < ' ' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	switch {
	case len(quoted) > len(name):
		return `"` + string(quoted) + `"`
	case strings.Contains(name, " "):
		return name + "\t"
	}
	return name
}
