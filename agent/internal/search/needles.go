package search

import (
	"math"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Most patterns cannot match without one of a few literal strings. Looking for
// two rare bytes of each runs at the speed of memory, and leaves the automaton
// only the lines that have one.

const (
	maxLiterals = 16
	caseBit     = 'a' - 'A'
	// byFrequency ranks bytes roughly as they occur in source code and logs,
	// commonest first. A poor guess costs time and never a match.
	byFrequency = " et\tranios0,lcdu.pf()m/x1g_h\"=2:bvSTAyERIC{}O3N4PL6D85Mwk-F*7U9B;V[]G'H<>Wz&!qX\\|K+Yj%#Q`Z$J?@^~"
)

// literal is a string to look for. With fold it is in lower case, and its
// ASCII letters match either case.
type literal struct {
	text string
	fold bool
}

// needle is a literal, found by the bytes at two offsets.
type needle struct {
	literal
	pair
	rareAt, partnerAt int
}

// share estimates the part of a text's bytes that are b.
func share(b byte) float64 {
	rank := strings.IndexByte(byFrequency, b)
	switch {
	case b >= 0xc0:
		rank = 45 // The characters of one script share their first byte.
	case rank < 0:
		rank = len(byFrequency)
	}
	return 0.06 * math.Pow(0.94, float64(rank))
}

// folds reports whether the byte at i matches either case.
func (l literal) folds(i int) bool { return l.fold && 'a' <= l.text[i] && l.text[i] <= 'z' }

// rarest gives the offset of l's rarest byte but for that at except, and its
// share of a text. The offset is except if there is no other.
func (l literal) rarest(except int) (at int, hits float64) {
	at, hits = except, math.Inf(1)
	for i := range len(l.text) {
		these := share(l.text[i])
		if l.folds(i) {
			these += share(l.text[i] - caseBit)
		}
		if these < hits && i != except {
			at, hits = i, these
		}
	}
	return at, hits
}

// needles gives one needle for l, or one for each case of its rarest letter.
func (l literal) needles() (needles []needle, hits float64) {
	at, hits := l.rarest(-1)
	if at < 0 {
		return nil, hits
	}
	needles = append(needles, l.needleAt(at, l.text[at]))
	if l.folds(at) {
		needles = append(needles, l.needleAt(at, l.text[at]-caseBit))
	}
	return needles, hits
}

func (l literal) needleAt(at int, rare byte) needle {
	n := needle{literal: l, pair: pair{rare: rare}, rareAt: at}
	n.partnerAt, _ = l.rarest(at)
	if n.partner = l.text[n.partnerAt]; l.folds(n.partnerAt) {
		n.loose = caseBit
	}
	return n
}

// choice is literals of which a match holds at least one. nil says nothing.
type choice []literal

// cost estimates the time to search by c, where 1 is the automaton alone.
func (c choice) cost() (total float64) {
	if c == nil {
		return 1
	}
	for _, l := range c {
		needles, hits := l.needles()
		// A pass for each needle, a check at each hit, and a line for each find.
		total += 0.02*float64(len(needles)) + hits*(8+40*math.Pow(0.2, float64(len(l.text)-1)))
	}
	return total
}

func cheaper(a, b choice) choice {
	if b.cost() < a.cost() {
		return b
	}
	return a
}

func needlesFor(re *syntax.Regexp) (needles []needle) {
	c, _ := required(re)
	c = cheaper(nil, c)
	// Two letters outside ASCII fold to ones inside it.
	for letter, twin := range map[rune]string{'k': "\u212A", 's': "\u017F"} {
		for _, l := range c {
			if l.fold && strings.ContainsRune(l.text, letter) {
				needles = append(needles, literal{text: twin}.needleAt(0, twin[0]))
				break
			}
		}
	}
	for _, l := range c {
		these, _ := l.needles()
		needles = append(needles, these...)
	}
	return needles
}

// required finds a choice for re. It is exact if a match is always one of the
// literals whole, so that it can be joined to its neighbours.
func required(re *syntax.Regexp) (c choice, exact bool) {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return choice{{}}, true
	case syntax.OpLiteral:
		return inSequence(len(re.Rune), func(i int) (choice, bool) { return spellings(re.Rune[i], re.Flags&syntax.FoldCase != 0) })
	case syntax.OpConcat:
		return inSequence(len(re.Sub), func(i int) (choice, bool) { return required(re.Sub[i]) })
	case syntax.OpCapture:
		return required(re.Sub[0])
	case syntax.OpPlus:
		c, _ = required(re.Sub[0])
		return c, false
	case syntax.OpAlternate:
		exact = true
		for _, sub := range re.Sub {
			branch, whole := required(sub)
			if c, exact = append(c, branch...), exact && whole; branch == nil || len(c) > maxLiterals {
				return nil, false
			}
		}
		return c, exact
	default:
		return nil, false
	}
}

func spellings(r rune, fold bool) (c choice, exact bool) {
	switch {
	case r == utf8.RuneError || !utf8.ValidRune(r):
		return nil, false // The first stands for any invalid byte as well.
	case !fold || unicode.SimpleFold(r) == r:
		return choice{{text: string(r)}}, true
	case r < utf8.RuneSelf:
		return choice{{text: string(unicode.ToLower(r)), fold: true}}, true
	}
	for other := unicode.SimpleFold(r); ; other = unicode.SimpleFold(other) {
		if c = append(c, literal{text: string(other)}); other == r {
			return c, true
		}
	}
}

// inSequence joins neighbouring exact parts, and picks the cheapest stretch.
func inSequence(n int, part func(int) (choice, bool)) (best choice, exact bool) {
	const longEnough = 32
	stretch := choice{{}}
	exact = true
	for i := range n {
		c, whole := part(i)
		switch {
		case !whole:
			best, stretch, exact = cheaper(cheaper(best, stretch), c), choice{{}}, false
		case len(stretch)*len(c) > maxLiterals/4 && len(stretch[0].text) > 0 && len(c) > 1, len(stretch[0].text) > longEnough:
			best, stretch, exact = cheaper(best, stretch), c, false
		default:
			stretch = product(stretch, c)
		}
	}
	if exact {
		return stretch, true
	}
	return cheaper(best, stretch), false
}

func product(heads, tails choice) (joined choice) {
	for _, head := range heads {
		for _, tail := range tails {
			l := literal{head.text + tail.text, head.fold || tail.fold}
			if l.fold {
				lowered := []byte(l.text)
				for i, b := range lowered {
					lowered[i] = lower(b)
				}
				l.text = string(lowered)
			}
			joined = append(joined, l)
		}
	}
	return joined
}

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b - 'A' + 'a'
	}
	return b
}

// index gives the first place at or after from where n occurs with its rare
// byte as it is, or len(text).
func (n *needle) index(text []byte, from int) int {
	for end := len(text) - len(n.text) + 1; from < end; from++ {
		from += n.pair.index(text[from+n.rareAt:end+n.rareAt], text[from+n.partnerAt:end+n.partnerAt])
		if from < end && n.startOf(text[from:]) {
			return from
		}
	}
	return len(text)
}

func (n *needle) startOf(text []byte) bool {
	for i := range len(n.text) {
		if b := text[i]; b != n.text[i] && (!n.fold || lower(b) != n.text[i]) {
			return false
		}
	}
	return true
}
