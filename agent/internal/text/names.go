package text

import (
	"strconv"
	"strings"
)

// QuoteAll lists names for a sentence, each in quotes.
func QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
