package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// dfa tells which lines match, at one table look-up per byte. Package regexp
// parses and compiles the pattern, but it has no DFA of its own and would scan
// a hundred times slower. States are built as the text first needs them, and
// all are dropped when there are too many, so memory is bounded and time is
// linear for every pattern. A dfa belongs to one goroutine.
type dfa struct {
	program *syntax.Prog
	states  []state
	ids     map[string]stateID
	// table has a row for each state, which starts as blank. wide holds the
	// steps for characters outside ASCII.
	table, blank []stateID
	wide         map[wideStep]stateID
	// weight is the number of threads in all the states.
	weight int

	visited []bool
	stack   []uint32
}

// stateID is the offset of a state's row in the table.
type stateID int32

type wideStep struct {
	from stateID
	char rune
}

const (
	lineStart stateID = 0
	unknown   stateID = -1
	matched   stateID = -2

	maxStates    = 1024
	maxWeight    = 1 << 17
	maxWideSteps = 1 << 15

	// endOfLine is package syntax's character for the edge of the text.
	endOfLine rune = -1
)

// state is the instructions that wait for the next character, and what the
// assertions need to know of the last one.
type state struct {
	threads  []uint32
	previous rune
}

func newDFA(program *syntax.Prog) *dfa {
	d := &dfa{program: program, blank: slices.Repeat([]stateID{unknown}, 256), visited: make([]bool, len(program.Inst))}
	d.reset()
	return d
}

func (d *dfa) reset() {
	d.states, d.table, d.weight = nil, d.table[:0], 0
	d.ids, d.wide = map[string]stateID{}, map[wideStep]stateID{}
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
		d.ids[string(key)], d.states, d.weight = id, append(d.states, s), d.weight+len(s.threads)
		d.table = append(d.table, d.blank...)
	}
	return id
}

// run feeds text to the automaton. It stops in the state matched at an offset
// within the first matching line, or else at the end of text. A line's match
// may show only at its newline. text must not end inside a character or a CRLF.
func (d *dfa) run(at stateID, text []byte) (stateID, int) {
	for i := 0; i < len(text); {
		if at, i = known(d.table, at, text, i); i == len(text) {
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

// known follows the table for as long as it has plain steps. It is the hot
// loop, and is apart so that its variables stay in registers.
//
//go:noinline
func known(table []stateID, at stateID, text []byte, from int) (stateID, int) {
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
	// A carriage return stays out of the table, as run must look past it.
	narrow := char < utf8.RuneSelf && char != '\r'
	if narrow {
		if to := d.table[from+stateID(char)]; to != unknown {
			return to
		}
	} else if to, ok := d.wide[wideStep{from, char}]; ok {
		return to
	}

	current := d.states[from/256]
	if len(d.states) >= maxStates || d.weight >= maxWeight || len(d.wide) >= maxWideSteps {
		d.reset()
		from = d.intern(current)
	}
	to := d.follow(current, char)
	if narrow {
		d.table[from+stateID(char)] = to
	} else {
		d.wide[wideStep{from, char}] = to
	}
	return to
}

// follow advances every thread of s, and a new one, over char.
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
