package program

import (
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// escapeSequence matches the common terminal commands, such as a colour or a
// window title. Safety does not depend on it: any other sequence loses its
// control characters, and what is left of it is shown as text.
var escapeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`)

var removeControls = runes.Remove(runes.Predicate(func(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t'
}))

// StripControls removes terminal control codes from text. Line feeds and tabs stay.
func StripControls(text string) string {
	stripped, _, _ := transform.String(removeControls, escapeSequence.ReplaceAllString(text, "")) // Removing runes cannot fail.
	return stripped
}

// WithoutControls returns a writer that applies StripControls to a stream. It is safe for concurrent use.
func WithoutControls(to io.Writer) io.Writer {
	return &controlFilter{to: transform.NewWriter(to, removeControls)}
}

type controlFilter struct {
	mu sync.Mutex
	to io.Writer
}

func (f *controlFilter) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.to.Write(escapeSequence.ReplaceAll(p, nil)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Printable quotes a value that has unprintable characters, such as a line
// feed, so that it stays in its place on a line or in a table.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
