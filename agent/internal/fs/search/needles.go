package search

import (
	"math"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Most patterns cannot match without one of a few literal strings. Looking for two rare bytes
// of each string is far faster than the automaton, which then has to check only the lines that
// have one.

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

// frequency estimates what fraction of a text's bytes are b.
func frequency(b byte) float64 {
	rank := strings.IndexByte(byFrequency, b)
	switch {
	case b >= 0xc0:
		rank = 45 // The characters of one script share their first byte.
	case rank < 0:
		rank = len(byFrequency)
	}
	return 0.06 * math.Pow(0.94, float64(rank))
}

// folds reports whether the byte at i matches in either case.
func (l literal) folds(i int) bool { return l.fold && 'a' <= l.text[i] && l.text[i] <= 'z' }

// rarest gives the offset of l's rarest byte, not counting the one at except, and that byte's
// frequency. If there is no other byte, the offset is except.
func (l literal) rarest(except int) (at int, hits float64) {
	at, hits = except, math.Inf(1)
	for i := range len(l.text) {
		these := frequency(l.text[i])
		if l.folds(i) {
			these += frequency(l.text[i] - caseBit)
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
		n.caseMask = caseBit
	}
	return n
}

// literalSet holds literals of which every match contains at least one. It is nil if no such
// set is known.
type literalSet []literal

// cost estimates the time of a search that first looks for c's literals. Running the automaton
// alone costs 1.
func (c literalSet) cost() (total float64) {
	if c == nil {
		return 1
	}
	for _, l := range c {
		needles, hits := l.needles()
		// Each needle costs a pass over the text, each rare byte a comparison, and each
		// literal that is found a run over its line.
		total += 0.02*float64(len(needles)) + hits*(8+40*math.Pow(0.2, float64(len(l.text)-1)))
	}
	return total
}

func cheaper(a, b literalSet) literalSet {
	if b.cost() < a.cost() {
		return b
	}
	return a
}

func needlesFor(re *syntax.Regexp) (needles []needle) {
	c, _ := required(re)
	c = cheaper(nil, c)
	// The Kelvin sign and the long s match k and s when case is ignored.
	for letter, variant := range map[rune]string{'k': "\u212A", 's': "\u017F"} {
		for _, l := range c {
			if l.fold && strings.ContainsRune(l.text, letter) {
				needles = append(needles, literal{text: variant}.needleAt(0, variant[0]))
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

// required finds a literalSet for re. exact means that every match is one of the literals and
// nothing more, so they can be joined to those of re's neighbours.
func required(re *syntax.Regexp) (c literalSet, exact bool) {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return literalSet{{}}, true
	case syntax.OpLiteral:
		return inSequence(len(re.Rune), func(i int) (literalSet, bool) { return caseVariants(re.Rune[i], re.Flags&syntax.FoldCase != 0) })
	case syntax.OpConcat:
		return inSequence(len(re.Sub), func(i int) (literalSet, bool) { return required(re.Sub[i]) })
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

func caseVariants(r rune, fold bool) (c literalSet, exact bool) {
	switch {
	case r == utf8.RuneError || !utf8.ValidRune(r):
		return nil, false // U+FFFD also matches any invalid byte.
	case !fold || unicode.SimpleFold(r) == r:
		return literalSet{{text: string(r)}}, true
	case r < utf8.RuneSelf:
		return literalSet{{text: string(unicode.ToLower(r)), fold: true}}, true
	}
	for other := unicode.SimpleFold(r); ; other = unicode.SimpleFold(other) {
		if c = append(c, literal{text: string(other)}); other == r {
			return c, true
		}
	}
}

// inSequence finds a literalSet for n parts that follow each other. It joins neighbouring
// exact parts, and picks the stretch that is cheapest to look for.
func inSequence(n int, part func(int) (literalSet, bool)) (best literalSet, exact bool) {
	const longEnough = 32
	stretch := literalSet{{}}
	exact = true
	for i := range n {
		c, whole := part(i)
		switch {
		case !whole:
			best, stretch, exact = cheaper(cheaper(best, stretch), c), literalSet{{}}, false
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

func product(heads, tails literalSet) (joined literalSet) {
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

// index gives the first offset at or after from where n occurs, or len(text). The rare byte
// must match in case too, since each case has its own needle.
func (n *needle) index(text []byte, from int) int {
	for end := len(text) - len(n.text) + 1; from < end; from++ {
		from += n.pair.index(text[from+n.rareAt:end+n.rareAt], text[from+n.partnerAt:end+n.partnerAt])
		if from < end && n.isPrefixOf(text[from:]) {
			return from
		}
	}
	return len(text)
}

func (n *needle) isPrefixOf(text []byte) bool {
	for i := range len(n.text) {
		if b := text[i]; b != n.text[i] && (!n.fold || lower(b) != n.text[i]) {
			return false
		}
	}
	return true
}
