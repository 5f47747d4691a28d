package text

import (
	"fmt"
	"strings"
)

// Plural writes a number with its noun, as in "1 file" and "2 files".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// CountLines counts a last line whether or not it ends in a line feed.
func CountLines(s string) int {
	if s == "" {
		return 0
	}
	return strings.Count(s[:len(s)-1], "\n") + 1
}
