// Package glob matches the patterns that users write in settings and tool arguments. The
// syntax is doublestar's. As in a .gitignore, a pattern with no slash matches a name at any
// depth, and one with a slash matches the path from the top. Case is ignored, because a folder
// mounted from macOS or Windows opens .env when asked for .ENV. So are the differences that a
// person cannot see: see text.FoldName.
package glob

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

const special = `*?[{\`

// HasSpecial reports whether text uses any of the glob syntax.
func HasSpecial(s string) bool { return strings.ContainsAny(s, special) }

// SplitOutside gives the directory from which to search for a pattern, and the pattern from
// there. That is "." unless the pattern is absolute, or starts with "~/" or "../".
func SplitOutside(pattern string) (dir, rest string) {
	if !strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "~/") && !strings.HasPrefix(pattern, "../") {
		return ".", pattern
	}
	dir, rest = doublestar.SplitPattern(pattern)
	return dir, "./" + rest
}

// List is a sequence of patterns in which the last one that matches decides,
// and a leading "!" makes an exception. The zero List matches nothing.
type List struct{ patterns []pattern }

type pattern struct {
	text string
	// spellings are text with the brackets or braces of some names taken
	// literally, so that app/[id]/** also matches in the folder called [id].
	spellings []string
	// head and tail are the literal start and end of text. They rule out almost every name of
	// a walk without a call to doublestar.
	head, tail string
	anchored   bool
	except     bool
}

// Compile parses patterns. A trailing slash is accepted and means nothing.
func Compile(patterns ...string) (List, error) {
	var list List
	room := maxExpanded
	for _, written := range patterns {
		source, except := strings.CutPrefix(text.FoldName(written), "!")
		source = strings.TrimRight(source, "/")
		anchored := strings.Contains(source, "/")
		source = strings.TrimLeft(strings.TrimPrefix(source, "./"), "/")
		if source == "" || !doublestar.ValidatePattern(source) {
			return List{}, fault.New(fault.InvalidArgument, "%.200q is not a valid glob", written).
				Next(`Write one such as *.go, src/**/*.{ts,tsx} or build, and put \ before a literal [ or {.`)
		}
		p := pattern{text: source, head: source, tail: source, anchored: anchored, except: except}
		if first := strings.IndexAny(source, special); first >= 0 {
			// A slash beside ** may match nothing, so it is not part of an end.
			p.head = strings.TrimSuffix(source[:first], "/")
			p.tail = strings.TrimPrefix(source[strings.LastIndexAny(source, special+"]}")+1:], "/")
		}
		for spelling := range spellings(source) {
			if room -= expandedSize(spelling); room < 0 {
				return List{}, fault.New(fault.TooLarge, "the globs come to more than %d bytes once their braces and brackets are expanded", maxExpanded).
					Next("Use fewer braces and brackets, or fewer globs.")
			}
			if spelling != source && doublestar.ValidatePattern(spelling) {
				p.spellings = append(p.spellings, spelling)
			}
		}
		list.patterns = append(list.patterns, p)
	}
	return list, nil
}

// Match reports whether the list selects the slash-separated relative path
// itself. Its parents are not considered.
func (l List) Match(path string) bool {
	if len(l.patterns) == 0 {
		return false
	}
	path = text.FoldName(path)
	name := path[strings.LastIndexByte(path, '/')+1:]
	for i := len(l.patterns) - 1; i >= 0; i-- {
		p, subject := &l.patterns[i], name
		if p.anchored {
			subject = path
		}
		if strings.HasPrefix(subject, p.head) && strings.HasSuffix(subject, p.tail) && p.match(subject) {
			return !p.except
		}
	}
	return false
}

func (p *pattern) match(subject string) bool {
	matches := func(source string) bool { return doublestar.MatchUnvalidated(source, subject) }
	return matches(p.text) || strings.ContainsAny(subject, `[{\`) && slices.ContainsFunc(p.spellings, matches)
}

// Covers reports whether the list selects path or a directory above it.
func (l List) Covers(path string) bool {
	for i := range len(path) {
		if path[i] == '/' && l.Match(path[:i]) {
			return true
		}
	}
	return l.Match(path)
}
