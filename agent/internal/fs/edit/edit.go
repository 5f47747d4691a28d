// Package edit applies text replacements to a file's bytes, with no I/O. Every byte outside a
// match is kept, whatever the encoding and the line endings. A match must be exact, apart from
// line endings. A near match is refused with the difference shown, because a guess could
// change the wrong place.
package edit

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// The ways in which an edit is refused.
const (
	NoMatch   fault.Code = "NO_MATCH"
	Ambiguous fault.Code = "AMBIGUOUS_MATCH"
	NotText   fault.Code = "NOT_TEXT"
)

// The settings and operations that this package's errors refer to.
const (
	SizeSetting fault.Term = "the size limit"
	AppendText  fault.Term = "an append"
	OldText     fault.Term = "oldText"
	NewText     fault.Term = "newText"
	ReplaceAll  fault.Term = "replaceAll"
)

// These bound the memory of one call.
const (
	// MaxMatches is the most replacements that it makes.
	MaxMatches = 100_000
	// minTextLimit is how much old and new text it takes, if a file may not hold more.
	minTextLimit = 8 << 20
)

// Edit replaces the one occurrence of Old, or with All each of them.
type Edit struct {
	Old, New string
	All      bool
}

// Result is a file after its edits. A file's bytes are held in strings
// throughout, so that a large one is not copied.
type Result struct {
	Content string
	// Matches is the number of replacements.
	Matches int
	// InvalidUTF8 is set when the file holds bytes that are not UTF-8. They were
	// kept, and the new text is UTF-8.
	InvalidUTF8 bool

	before, after string
	kept          []unchanged
}

// Changed reports whether Content differs from what was given.
func (r Result) Changed() bool { return r.before != r.after }

// Apply makes the edits in order, each on the result of the one before. It makes all of them
// or none. It refuses a result of more than limit bytes.
func Apply(content string, edits []Edit, limit int64) (Result, error) {
	if len(edits) == 0 {
		return Result{}, fault.New(fault.InvalidArgument, "there are no edits").Next("Give at least one, with oldText and newText.")
	}
	textSize := 0
	for _, e := range edits {
		textSize += len(e.Old) + len(e.New)
	}
	if most := max(limit, minTextLimit); int64(textSize) > most {
		return Result{}, fault.New(fault.TooLarge, "the edits have more than %d bytes of text", most).Next("Split them over several calls, or write the whole file.")
	}
	before, enc, err := decode(content)
	if err != nil {
		return Result{}, err
	}
	r := Result{InvalidUTF8: !utf8.ValidString(before), before: before, after: before, kept: []unchanged{{length: len(before)}}}
	for i, e := range edits {
		subject := OldText
		if len(edits) > 1 {
			subject = fault.Term(fmt.Sprintf("the %s of edit %d", OldText, i+1))
		}
		splices, err := plan(r.after, e, subject)
		if err != nil {
			return Result{}, err
		}
		if r.Matches += len(splices); r.Matches > MaxMatches {
			return Result{}, fault.New(fault.TooLarge, "the edits match more than %d times", MaxMatches).
				Next("Use a longer %s, or write the whole file.", OldText)
		}
		// size counts UTF-8, which can be half again as long as the file's UTF-16. encode
		// makes the exact check.
		size := sizeAfter(r.after, splices)
		if int64(size)/2 > limit {
			return Result{}, tooLarge(limit)
		}
		narrow(r.after, splices)
		r.after, r.kept = apply(r.after, splices, size), subtract(r.kept, splices)
	}
	r.Content, err = encode(r.after, enc, limit)
	return r, err
}

// Append gives content with addition at its end, in the file's own encoding. If all the file's
// lines end in CRLF, so do the new ones.
func Append(content, addition string, limit int64) (string, error) {
	before, enc, err := decode(content)
	if err != nil {
		return "", err
	}
	if text.EndingsOf(before) == text.CRLF {
		addition = toCRLF(addition)
	}
	return encode(before+addition, enc, limit)
}

func decode(content string) (string, text.Encoding, error) {
	enc, binary := text.Sniff([]byte(content[:min(len(content), text.HeadSize)]))
	if binary {
		return "", enc, fault.New(NotText, "the file is binary, or UTF-16 without a byte order mark").
			Next("Only text can be edited; if it is text, save it as UTF-8.")
	}
	if !enc.Wide() {
		return content, enc, nil
	}
	// Decoding silently replaces what is malformed, so check that encoding gives the same
	// bytes again.
	decoded, _ := enc.Codec().NewDecoder().String(content)
	if back, err := enc.Codec().NewEncoder().String(decoded); err != nil || back != content {
		return "", enc, fault.New(NotText, "the file is marked as UTF-16 but is malformed, so an edit would change other bytes").
			Next("Save it again from an editor, or write the whole file.")
	}
	return decoded, enc, nil
}

func encode(s string, enc text.Encoding, limit int64) (content string, err error) {
	if content = s; enc.Wide() {
		if content, err = enc.Codec().NewEncoder().String(content); err != nil {
			return "", fault.New(NotText, "the new text cannot be written as UTF-16: %w", err).Next("Send valid UTF-8.")
		}
	}
	if int64(len(content)) > limit {
		return "", tooLarge(limit)
	}
	return content, nil
}

func tooLarge(limit int64) error {
	return fault.New(fault.TooLarge, "the file would grow past the limit of %d bytes", limit).
		Next("Split it, or ask the user to raise %s.", SizeSetting)
}

// splice replaces the bytes from start up to end.
type splice struct {
	start, end int
	with       string
}

func sizeAfter(s string, splices []splice) int {
	size := len(s)
	for _, sp := range splices {
		size += len(sp.with) - (sp.end - sp.start)
	}
	return size
}

func apply(s string, splices []splice, size int) string {
	var out strings.Builder
	out.Grow(size)
	done := 0
	for _, sp := range splices {
		out.WriteString(s[done:sp.start])
		out.WriteString(sp.with)
		done = sp.end
	}
	out.WriteString(s[done:])
	return out.String()
}
