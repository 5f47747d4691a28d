package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// dfa tells which lines match, with one table look-up for each byte. Package regexp parses and
// compiles the pattern, but it has no DFA and would scan a hundred times slower. States are
// built when the text first needs them, and all are dropped when there are too many. So memory
// is bounded and time is linear for every pattern. A dfa is not safe for concurrent use.
type dfa struct {
	program *syntax.Prog
	states  []state
	ids     map[string]stateID
	// table has a row of 256 transitions for each state, which starts as a copy of emptyRow.
	// nonASCII holds the transitions for other characters.
	table, emptyRow []stateID
	nonASCII        map[runeStep]stateID
	// threadCount is the number of threads in all the states.
	threadCount int

	visited []bool
	stack   []uint32
}

// stateID is the offset of a state's row in the table.
type stateID int32

type runeStep struct {
	from stateID
	char rune
}

const (
	lineStart stateID = 0
	unknown   stateID = -1
	matched   stateID = -2

	maxStates    = 1024
	maxThreads   = 1 << 17
	maxRuneSteps = 1 << 15

	// endOfLine is package syntax's character for the edge of the text.
	endOfLine rune = -1
)

// state holds the instructions that wait for the next character. previous stands for the last
// character, which assertions such as \b need.
type state struct {
	threads  []uint32
	previous rune
}

func newDFA(program *syntax.Prog) *dfa {
	d := &dfa{program: program, emptyRow: slices.Repeat([]stateID{unknown}, 256), visited: make([]bool, len(program.Inst))}
	d.reset()
	return d
}

func (d *dfa) reset() {
	d.states, d.table, d.threadCount = nil, d.table[:0], 0
	d.ids, d.nonASCII = map[string]stateID{}, map[runeStep]stateID{}
	d.intern(state{previous: endOfLine})
}

func (d *dfa) intern(s state) stateID {
	key := []byte{byte(s.previous)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	id, ok := d.ids[string(key)]
	if !ok {
		id = stateID(len(d.table))
		d.ids[string(key)], d.states, d.threadCount = id, append(d.states, s), d.threadCount+len(s.threads)
		d.table = append(d.table, d.emptyRow...)
	}
	return id
}

// run feeds text to the automaton. It returns the state matched and an offset in the first
// matching line, or else the state at the end of text. A match may be found as late as the
// line's newline. text must not end inside a character or a CRLF.
func (d *dfa) run(at stateID, text []byte) (stateID, int) {
	for i := 0; i < len(text); {
		if at, i = followTable(d.table, at, text, i); i == len(text) {
			break
		}
		char, size := utf8.DecodeRune(text[i:])
		if char == '\r' && i+1 < len(text) && text[i+1] == '\n' {
			char, size = '\n', 2
		}
		if at = d.step(at, char); at == matched {
			return matched, i
		}
		i += size
	}
	return at, len(text)
}

// followTable follows the table until a transition is unknown or is a match. This is the hot
// loop. It is a function of its own so that its variables stay in registers.
//
//go:noinline
func followTable(table []stateID, at stateID, text []byte, from int) (stateID, int) {
	row := uint(at)
	for i, b := range text[from:] {
		next := int(table[row+uint(b)])
		if next < 0 {
			return stateID(row), from + i
		}
		row = uint(next)
	}
	return stateID(row), len(text)
}

func (d *dfa) step(from stateID, char rune) stateID {
	// A carriage return stays out of the table, because run must check whether a newline
	// follows it.
	inTable := char < utf8.RuneSelf && char != '\r'
	if inTable {
		if to := d.table[from+stateID(char)]; to != unknown {
			return to
		}
	} else if to, ok := d.nonASCII[runeStep{from, char}]; ok {
		return to
	}

	current := d.states[from/256]
	if len(d.states) >= maxStates || d.threadCount >= maxThreads || len(d.nonASCII) >= maxRuneSteps {
		d.reset()
		from = d.intern(current)
	}
	to := d.follow(current, char)
	if inTable {
		d.table[from+stateID(char)] = to
	} else {
		d.nonASCII[runeStep{from, char}] = to
	}
	return to
}

// follow advances every thread of s over char, together with a new thread for a match that
// starts here.
func (d *dfa) follow(s state, char rune) stateID {
	if char == '\n' {
		char = endOfLine
	}
	holds := syntax.EmptyOpContext(s.previous, char)
	next := state{previous: ' '}
	if syntax.IsWordChar(char) {
		next.previous = 'a'
	}
	clear(d.visited)
	d.stack = append(append(d.stack[:0], uint32(d.program.Start)), s.threads...)
	for len(d.stack) > 0 {
		pc := d.stack[len(d.stack)-1]
		if d.stack = d.stack[:len(d.stack)-1]; d.visited[pc] {
			continue
		}
		d.visited[pc] = true
		switch inst := &d.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			d.stack = append(d.stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			d.stack = append(d.stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				d.stack = append(d.stack, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(char) {
				next.threads = append(next.threads, inst.Out)
			}
		}
	}
	if char == endOfLine {
		return lineStart
	}
	slices.Sort(next.threads)
	next.threads = slices.Compact(next.threads)
	return d.intern(next)
}
