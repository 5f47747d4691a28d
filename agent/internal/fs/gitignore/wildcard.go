package gitignore

import "strings"

// segment is the part of a pattern between two slashes.
type segment struct {
	tokens []token
	// anyDepth marks "**", which stands for any number of names.
	anyDepth bool
}

// token matches one byte, or for a star any number of bytes. git matches bytes, not
// characters.
type token struct {
	star    bool
	literal byte
	set     *byteSet
}

type byteSet [4]uint64

func (s *byteSet) add(first, last byte) {
	for b := int(first); b <= int(last); b++ {
		s[b/64] |= 1 << (b % 64)
	}
}

func (s *byteSet) invert() *byteSet { return &byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

func (t *token) accepts(b byte) bool {
	if t.set == nil {
		return t.literal == b
	}
	return t.set[b/64]&(1<<(b%64)) != 0
}

func compile(text string, anchored bool) (segments []segment, ok bool) {
	for {
		tokens, rest, ok := compileSegment(text)
		if !ok {
			return nil, false
		}
		written := text[:len(text)-len(rest)]
		if anchored && len(written) > 1 && strings.Trim(written, "*") == "" {
			// Only "**/" may match no name at all: "a/**" does not match "a".
			if !strings.HasPrefix(rest, "/") {
				segments = append(segments, segment{tokens: tokens})
			}
			segments = append(segments, segment{anyDepth: true})
		} else {
			segments = append(segments, segment{tokens: tokens})
		}
		if rest == "" {
			return segments, true
		}
		_, text, _ = strings.Cut(rest, "/")
	}
}

// compileSegment reads text up to its first slash outside brackets.
func compileSegment(text string) (tokens []token, rest string, ok bool) {
	for text != "" && text[0] != '/' && !strings.HasPrefix(text, `\/`) {
		var t token
		first := text[0]
		text = text[1:]
		switch first {
		case '*':
			t.star, text = true, strings.TrimLeft(text, "*")
		case '?':
			t.set = new(byteSet).invert()
		case '[':
			if t.set, text, ok = compileBracket(text); !ok {
				return nil, "", false
			}
		case '\\':
			if text == "" {
				return nil, "", false
			}
			t.literal, text = text[0], text[1:]
		default:
			t.literal = first
		}
		tokens = append(tokens, t)
	}
	return tokens, text, true
}

// compileBracket reads what follows a "[".
func compileBracket(text string) (set *byteSet, rest string, ok bool) {
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	set = new(byteSet)
	var from byte // The byte at which a range could start, or 0.
	for first := true; text != "" && (first || text[0] != ']'); first = false {
		if ranges, after, isClass := cutClass(text); isClass {
			if ranges == "" {
				return nil, "", false
			}
			for ; ranges != ""; ranges = ranges[2:] {
				set.add(ranges[0], ranges[1])
			}
			from, text = 0, after
			continue
		}
		if from != 0 && len(text) > 1 && text[0] == '-' && text[1] != ']' {
			var to byte
			to, text = cutByte(text[1:])
			set.add(from, to)
			from = 0
			continue
		}
		from, text = cutByte(text)
		set.add(from, from)
	}
	if negated {
		set = set.invert()
	}
	rest, ok = strings.CutPrefix(text, "]")
	return set, rest, ok
}

func cutByte(text string) (b byte, rest string) {
	if text[0] == '\\' && len(text) > 1 {
		text = text[1:]
	}
	return text[0], text[1:]
}

// cutClass reads a "[:name:]" at the start of text. The ranges are pairs of
// first and last bytes, and empty for a name that git does not know.
func cutClass(text string) (ranges, rest string, isClass bool) {
	inside, rest, closed := strings.Cut(text, "]")
	if !closed || len(inside) < 3 || !strings.HasPrefix(inside, "[:") || !strings.HasSuffix(inside, ":") {
		return "", "", false
	}
	return map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f",
		"digit": "09", "graph": "!~", "lower": "az", "print": " ~",
		"punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
	}[inside[2:len(inside)-1]], rest, true
}

// match and matchPath backtrack only to the latest star. That finds every match, and keeps a
// pattern such as "*a*a*a*a*b" from taking exponential time.
func (s *segment) match(name string) bool {
	tokens := s.tokens
	if last := len(tokens) - 1; last < 0 || name == "" || !tokens[last].star && !tokens[last].accepts(name[len(name)-1]) {
		return false
	}
	t, star, resume := 0, -1, 0
	for n := 0; n < len(name); {
		switch {
		case t < len(tokens) && tokens[t].star:
			t++
			star, resume = t, n
		case t < len(tokens) && tokens[t].accepts(name[n]):
			t++
			n++
		case star < 0:
			return false
		default:
			resume++
			t, n = star, resume
		}
	}
	return t == len(tokens) || t == len(tokens)-1 && tokens[t].star
}

func matchPath(segments []segment, path string) bool {
	s, star, resume := 0, -1, ""
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		switch {
		case s < len(segments) && segments[s].anyDepth:
			s++
			star, resume = s, path
		case s < len(segments) && segments[s].match(name):
			s++
			path = rest
		case star < 0:
			return false
		default:
			_, resume, _ = strings.Cut(resume, "/")
			s, path = star, resume
		}
	}
	return s == len(segments) || s == len(segments)-1 && segments[s].anyDepth
}
