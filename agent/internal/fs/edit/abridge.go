package edit

import (
	"fmt"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/text"
)

const (
	// longLine is the length above which a line is abridged.
	longLine = 400
	// shownBytes is how much is shown at each end of an omission.
	shownBytes = 80
)

// side is the text before or after the edits.
type side struct {
	text string
	// boundaries are the offsets at which a change starts or ends, in order.
	boundaries []int
}

func (r Result) sides() (before, after side) {
	before.text, after.text = r.before, r.after
	for _, k := range r.kept {
		before.boundaries = append(before.boundaries, k.before, k.before+k.length)
		after.boundaries = append(after.boundaries, k.after, k.after+k.length)
	}
	return before, after
}

// abridge gives the line between from and to in about limit bytes. It omits the
// middle of each long stretch between two boundaries.
func (s side) abridge(from, to, limit int) string {
	var out strings.Builder
	next, _ := slices.BinarySearch(s.boundaries, from)
	for ; from < to; next++ {
		end := to
		if next < len(s.boundaries) && out.Len() < limit {
			end = min(to, s.boundaries[next])
		}
		if end-from > 3*shownBytes {
			head, tail := text.RuneStart(s.text, from+shownBytes), text.RuneStart(s.text, end-shownBytes)
			fmt.Fprintf(&out, "%s[… %d bytes …]", s.text[from:head], tail-head)
			from = tail
		}
		out.WriteString(s.text[from:end])
		from = end
	}
	return out.String()
}

// narrow takes out of each long splice the ends that it leaves as they were, so
// that the boundaries lie where the text really differs.
func narrow(s string, splices []splice) {
	for i, sp := range splices {
		if old := s[sp.start:sp.end]; len(old) > 3*shownBytes {
			head := commonPrefix(old, sp.with)
			tail := commonSuffix(old[head:], sp.with[head:])
			splices[i] = splice{sp.start + head, sp.end - tail, sp.with[head : len(sp.with)-tail]}
		}
	}
}
