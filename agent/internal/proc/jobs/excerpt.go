package jobs

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// Excerpt is the start and the end of a stream of any length.
type Excerpt struct {
	half int
	head []byte
	tail []byte // It grows to twice half before it is cut, so that it is seldom copied.
	size int64
}

func (e *Excerpt) add(p []byte) {
	e.size += int64(len(p))
	room := min(e.half-len(e.head), len(p))
	e.head, p = append(e.head, p[:room]...), p[room:]
	if len(p) >= e.half {
		e.tail, p = e.tail[:0], p[len(p)-e.half:]
	} else if len(e.tail)+len(p) > 2*e.half {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-e.half:]...)
	}
	e.tail = append(e.tail, p...)
}

// Size is the length of the whole stream.
func (e Excerpt) Size() int64 { return e.size }

// String gives all that was kept.
func (e Excerpt) String() string {
	text, _ := e.Fit(2 * e.half)
	return text
}

// Fit gives at most limit bytes of the stream, and a line in place of its
// middle if that is not all of it. It splits no character.
func (e Excerpt) Fit(limit int) (text string, dropped int64) {
	kept := slices.Concat(e.head, e.tail)
	limit = min(limit, 2*e.half)
	if e.size <= int64(limit) {
		return string(kept), 0
	}
	first, last := trimPartialEnd(kept[:limit/2]), kept[len(kept)-limit/2:]
	last = last[continuationBytes(last):]
	dropped = e.size - int64(len(first)+len(last))
	return fmt.Sprintf("%s\n[... %d bytes omitted ...]\n%s", first, dropped, last), dropped
}

// trimPartialEnd drops a character that the end of p cuts short.
func trimPartialEnd(p []byte) []byte {
	for i := len(p) - 1; i >= 0 && i > len(p)-utf8.UTFMax; i-- {
		if utf8.RuneStart(p[i]) {
			if !utf8.FullRune(p[i:]) {
				return p[:i]
			}
			break
		}
	}
	return p
}

// continuationBytes counts the bytes at the start of p that continue an earlier character.
func continuationBytes(p []byte) int {
	n := 0
	for n < len(p) && n < utf8.UTFMax-1 && !utf8.RuneStart(p[n]) {
		n++
	}
	return n
}
