package glob

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxExpanded bounds the sum of expandedSize over a list, and with it the time
// that one path takes to match.
const maxExpanded = 1 << 20

var (
	escapeBrackets = strings.NewReplacer(`\[`, `\[`, `\]`, `\]`, "[", `\[`, "]", `\]`)
	escapeBraces   = strings.NewReplacer("{", `\{`, "}", `\}`)
	escapeAll      = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
	// placeholder matches braces that offer no choice, as in {{project}}.
	placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{+[^{},]*\}+`) })
)

// spellings gives every way to read the names in pattern, starting with pattern
// itself. Each name is read as it is written; with its brackets and placeholders
// taken literally; and with only * and ? left special. Some results may be malformed.
func spellings(pattern string) iter.Seq[string] {
	names := strings.Split(pattern, "/")
	readings := make([][]string, len(names))
	for i, name := range names {
		if readings[i] = []string{name}; strings.ContainsAny(name, `[]{}\`) {
			partly := placeholder().ReplaceAllStringFunc(escapeBrackets.Replace(name), escapeBraces.Replace)
			readings[i] = slices.Compact([]string{name, partly, escapeAll.Replace(name)})
		}
	}
	return func(yield func(string) bool) {
		// The digits of n choose a reading for each name.
		for n := 0; ; n++ {
			digits := n
			for i, choices := range readings {
				names[i], digits = choices[digits%len(choices)], digits/len(choices)
			}
			if digits > 0 || !yield(strings.Join(names, "/")) {
				return
			}
		}
	}
}

// expandedSize estimates the bytes that doublestar copies to try every
// alternative of pattern on one path. It copies the pattern for each choice.
func expandedSize(pattern string) int {
	// The alternatives of a group add up, and the parts of a sequence multiply.
	type group struct{ finished, current int }
	open, groups, inBrackets := []group{{current: 1}}, 0, false
	for i := 0; i < len(pattern); i++ {
		switch c, top := pattern[i], &open[len(open)-1]; {
		case c == '\\':
			i++
		case inBrackets || c == '[':
			inBrackets = c != ']'
		case c == '{':
			open, groups = append(open, group{current: 1}), groups+1
		case c == ',' && len(open) > 1:
			*top = group{finished: top.finished + top.current, current: 1}
		case c == '}' && len(open) > 1:
			open = open[:len(open)-1]
			outer := &open[len(open)-1]
			outer.current = min(outer.current*(top.finished+top.current), maxExpanded)
		}
	}
	return len(pattern) * min(open[0].current*max(1, groups), maxExpanded)
}
