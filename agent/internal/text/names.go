package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// QuoteAll lists names for a sentence, each in quotes.
func QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// OneLine quotes a name or a command that could break a line, command a
// terminal, or not survive as text. Any other is shown as it is.
func OneLine(s string) string {
	if !utf8.ValidString(s) || strings.HasPrefix(s, `"`) || strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// FromLine undoes OneLine.
func FromLine(shown string) string {
	if s, err := strconv.Unquote(shown); err == nil && shown[0] == '"' {
		return s
	}
	return shown
}
