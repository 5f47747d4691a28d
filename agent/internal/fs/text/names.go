package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// QuoteAll lists names for a sentence, each in quotes.
func QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// OneLine quotes a name or a command that has a line break, a terminal control code or invalid
// UTF-8, or that starts with a quote. Any other is returned as it is.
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

// Appearance gives one spelling for all the names that look like name: accents
// are composed, every kind of space is a plain one, and characters that take no
// room are dropped. Bytes that are not UTF-8 become U+FFFD, as they are shown.
func Appearance(name string) string {
	if isASCII(name) {
		return name
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Zs, r):
			return ' '
		case unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return -1
		}
		return r
	}, name))
}

// FoldName is Appearance in lower case. Patterns and names are compared in this form.
func FoldName(name string) string { return strings.ToLower(Appearance(name)) }

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
