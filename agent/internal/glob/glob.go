// Package glob matches the patterns that users write in flags and tool
// arguments. The syntax is doublestar's, placed as in a .gitignore: a pattern
// with no slash matches a name at any depth, and one with a slash matches the
// path from the top. Case is ignored, because a folder mounted from macOS or
// Windows opens .env when asked for .ENV.
package glob

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"bulkhead/agent/fault"
)

const special = `*?[{\`

// HasSpecial reports whether text uses any of the glob syntax.
func HasSpecial(text string) bool { return strings.ContainsAny(text, special) }

// List is a sequence of patterns in which the last one that matches decides,
// and a leading "!" makes an exception. The zero List matches nothing.
type List struct{ patterns []pattern }

type pattern struct {
	text string
	// head and tail are the literal ends of text. They settle almost every
	// name of a walk without a call to doublestar.
	head, tail string
	anchored   bool
	except     bool
}

// Compile parses patterns. A trailing slash is accepted and means nothing.
func Compile(patterns ...string) (List, error) {
	var list List
	for _, written := range patterns {
		text, except := strings.CutPrefix(strings.ToLower(written), "!")
		text = strings.TrimRight(text, "/")
		anchored := strings.Contains(text, "/")
		text = strings.TrimLeft(strings.TrimPrefix(text, "./"), "/")
		if text == "" || !doublestar.ValidatePattern(text) {
			return List{}, fault.New(fault.InvalidArgument, "%q is not a valid glob", written).
				Next(`Write one such as *.go, src/**/*.{ts,tsx} or build, and put \ before a literal [ or {.`)
		}
		p := pattern{text: text, head: text, tail: text, anchored: anchored, except: except}
		if first := strings.IndexAny(text, special); first >= 0 {
			// A slash beside ** may match nothing, so it is no part of an end.
			p.head = strings.TrimSuffix(text[:first], "/")
			p.tail = strings.TrimPrefix(text[strings.LastIndexAny(text, special+"]}")+1:], "/")
		}
		list.patterns = append(list.patterns, p)
	}
	return list, nil
}

// Match reports whether the list selects the slash-separated relative path
// itself. Its parents are not considered.
func (l List) Match(path string) bool {
	path = strings.ToLower(path)
	name := path[strings.LastIndexByte(path, '/')+1:]
	for i := len(l.patterns) - 1; i >= 0; i-- {
		p, subject := &l.patterns[i], name
		if p.anchored {
			subject = path
		}
		if strings.HasPrefix(subject, p.head) && strings.HasSuffix(subject, p.tail) &&
			doublestar.MatchUnvalidated(p.text, subject) {
			return !p.except
		}
	}
	return false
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
