package shell

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxState is how many bytes of definitions a session keeps.
	maxState = 512 << 10
	// maxVariable is the size of the largest variable that is kept. Linux
	// starts no program whose environment has a larger one.
	maxVariable = 128 << 10
)

// kind is what a name stands for. Kinds are restored in this order.
type kind int

const (
	variable kind = iota
	function
	alias
)

type name struct {
	kind kind
	text string
}

// state is a shell's directory and definitions.
type state struct {
	dir string
	// definitions holds the statement that defines each name. In a session's
	// state, an empty one means that the name has been removed.
	definitions map[name]string
}

// parseDump reads one state as __bulkhead_dump writes it, and returns the rest of
// the text. It returns nil if the shell did not live to write all of it.
func parseDump(text string) (s *state, rest string) {
	fields := strings.SplitN(text, "\x00", 5)
	if len(fields) < 5 {
		return nil, ""
	}
	return parseState(fields[0], fields[1], fields[2], fields[3]), fields[4]
}

// functionStart matches how bash prints the start of a function, with a space at
// the end of both lines.
var functionStart = regexp.MustCompile(`(?m)^(?:function )?(\S+) \(\) \n\{ $`)

func parseState(dir, variables, functions, aliases string) *state {
	s := &state{strings.TrimSuffix(dir, "\n"), make(map[name]string, strings.Count(variables, "\n"))}
	for statement := range statements(variables) {
		if id := definedBy(statement); !isShellsOwn(id) {
			s.definitions[name{variable, id}] = statement
		}
	}
	starts := functionStart.FindAllStringSubmatchIndex(functions, -1)
	for _, start := range slices.Backward(starts) {
		s.definitions[name{function, functions[start[2]:start[3]]}] = strings.TrimSuffix(functions[start[0]:], "\n")
		functions = functions[:start[0]]
	}
	for statement := range statements(aliases) {
		s.definitions[name{alias, definedBy(statement)}] = statement
	}
	return s
}

// statements splits what declare, export or alias printed at each newline that is not quoted.
func statements(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var quote byte // the character that ends the quotation, or 0
		escapes, start := true, 0
		for i := 0; i < len(text); i++ {
			switch char := text[i]; {
			case char == '\\' && escapes:
				i++
			case quote != 0:
				if char == quote {
					quote, escapes = 0, true
				}
			case char == '"' || char == '\'':
				quote, escapes = char, char == '"' || i > 0 && text[i-1] == '$'
			case char == '\n':
				if !yield(text[start:i]) {
					return
				}
				start = i + 1
			}
		}
	}
}

// definedBy returns the name in a statement such as `declare -x NAME="value"`.
func definedBy(statement string) string {
	head, _, _ := strings.Cut(statement, "=")
	return head[strings.LastIndexByte(head, ' ')+1:]
}

// isShellsOwn reports whether a variable describes one run of the shell.
func isShellsOwn(id string) bool {
	switch id {
	case "_", "PWD", "DIRSTACK", "EPOCHREALTIME", "EPOCHSECONDS", "FUNCNAME", "GROUPS", "HISTCMD", "LINENO", "OPTIND",
		"PIPESTATUS", "POSIXLY_CORRECT", "RANDOM", "SECONDS", "SHELLOPTS", "SRANDOM", "BULKHEAD_JOB":
		return true
	}
	return strings.HasPrefix(id, "BASH") && id != "BASH_ENV" || strings.HasPrefix(id, "__bulkhead_")
}

// apply makes the changes that lead from before to after, and no others, so that
// two commands can run at once. It returns the names that were too large to keep.
func (s *state) apply(before, after *state) (dropped []string) {
	if after.dir != before.dir {
		s.dir = strings.Clone(after.dir)
	}
	changes := map[name]string{}
	for id := range before.definitions {
		if _, kept := after.definitions[id]; !kept {
			changes[id] = ""
		}
	}
	for id, statement := range after.definitions {
		if statement != before.definitions[id] {
			changes[id] = statement
		}
	}
	size := 0
	for id, statement := range s.definitions {
		size += len(id.text) + len(statement)
	}
	// The smallest come first, so that one large value does not crowd out the rest.
	for _, id := range slices.SortedFunc(maps.Keys(changes), func(a, b name) int { return len(changes[a]) - len(changes[b]) }) {
		statement := changes[id]
		growth := len(id.text) + len(statement)
		if old, known := s.definitions[id]; known {
			growth = len(statement) - len(old)
		}
		if size+growth > maxState || id.kind == variable && len(statement) > maxVariable {
			dropped = append(dropped, id.text)
			continue
		}
		// The clones let go of the dump that these strings are part of.
		s.definitions[name{id.kind, strings.Clone(id.text)}] = strings.Clone(statement)
		size += growth
	}
	return dropped
}

// variables returns the names of the variables that the state sets or removes.
func (s *state) variables() (names []string) {
	for id := range s.definitions {
		if id.kind == variable {
			names = append(names, id.text)
		}
	}
	return names
}

// restoreScript returns the statements that give a new shell the definitions.
func (s *state) restoreScript() string {
	var script strings.Builder
	for _, id := range slices.SortedFunc(maps.Keys(s.definitions), func(a, b name) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.text, b.text))
	}) {
		statement := s.definitions[id]
		switch {
		case id.kind == variable:
			fmt.Fprintf(&script, "unset -v %s\n%s\n", quote(id.text), withoutReadOnly(statement))
		case id.kind == function && statement == "":
			fmt.Fprintf(&script, "builtin unset -f %s\n", quote(id.text))
		case id.kind == function:
			// With eval, a function that no longer parses does not take the others with it.
			fmt.Fprintf(&script, "builtin eval %s\n", quote(statement))
		case statement != "":
			fmt.Fprintf(&script, "builtin %s\n", statement)
		}
	}
	return script.String()
}

// withoutReadOnly lets a later command change a read-only variable. Otherwise a
// script that declares one could be run only once in a session.
func withoutReadOnly(statement string) string {
	rest, isBash := strings.CutPrefix(statement, "declare -")
	if !isBash {
		return statement
	}
	flags, definition, _ := strings.Cut(rest, " ")
	return "declare -" + cmp.Or(strings.ReplaceAll(flags, "r", ""), "-") + " " + definition
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
