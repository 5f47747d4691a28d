// Package text decides which bytes are text, and shows those that are not. Text is UTF-8, or
// UTF-16 where a byte order mark says so. No encoding is guessed.
package text

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode gives the text of a file, or of its start, without the byte order
// mark. Bytes that are not UTF-8 stay as they are.
func Decode(raw []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // Malformed UTF-16 is replaced, not refused.
	return string(decoded)
}

// Encoding is what the byte order mark of a file declares. Code that only needs the text can
// use Decode.
type Encoding string

// The encodings. UTF8 stands for every file that has no byte order mark.
const (
	UTF8    Encoding = "UTF-8"
	UTF8BOM Encoding = "UTF-8 with BOM"
	UTF16LE Encoding = "UTF-16LE with BOM"
	UTF16BE Encoding = "UTF-16BE with BOM"
)

// HeadSize is how much of a file Sniff looks at. git uses the same size.
const HeadSize = 8000

// Sniff reads the encoding from the start of a file, and reports whether the file is binary.
// As for git, that means that it has a NUL character near its start.
func Sniff(head []byte) (enc Encoding, binary bool) {
	head = head[:min(len(head), HeadSize)]
	enc = UTF8
	for _, marked := range []Encoding{UTF8BOM, UTF16LE, UTF16BE} {
		if bytes.HasPrefix(head, []byte(marked.BOM())) {
			enc = marked
		}
	}
	if enc.Wide() {
		return enc, strings.Contains(Decode(head), "\x00")
	}
	return enc, bytes.IndexByte(head, 0) >= 0
}

// BOM is the mark with which a file in e starts.
func (e Encoding) BOM() string {
	switch e {
	case UTF8BOM:
		return "\xef\xbb\xbf"
	case UTF16LE:
		return "\xff\xfe"
	case UTF16BE:
		return "\xfe\xff"
	default:
		return ""
	}
}

// Wide reports whether e is UTF-16.
func (e Encoding) Wide() bool { return e == UTF16LE || e == UTF16BE }

// Codec converts between e and UTF-8. It treats a BOM like any other character. Unless e is
// UTF-16, it leaves the bytes unchanged.
func (e Encoding) Codec() encoding.Encoding {
	switch e {
	case UTF16LE:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case UTF16BE:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		return encoding.Nop
	}
}

// Endings names the line endings of a text.
type Endings string

// The kinds of line ending. NoEndings is for a text that has no line break.
const (
	NoEndings Endings = "none"
	LF        Endings = "LF"
	CRLF      Endings = "CRLF"
	CR        Endings = "CR, which is read as one line"
	Mixed     Endings = "mixed"
)

// EndingsOf looks at every line of s.
func EndingsOf(s string) Endings {
	switch all, crlf := strings.Count(s, "\n"), strings.Count(s, "\r\n"); {
	case all == 0 && strings.Contains(s, "\r"):
		return CR
	case all == 0:
		return NoEndings
	case crlf == 0:
		return LF
	case crlf == all:
		return CRLF
	}
	return Mixed
}

// HasOnlyCR reports whether the start of a text has lines that end in a lone CR,
// and none that end in LF. For most texts it reads only the first line.
func HasOnlyCR(head []byte) bool {
	if bytes.IndexByte(head, '\n') >= 0 || bytes.IndexByte(head, '\r') < 0 {
		return false
	}
	// A CR at the very end may be the first half of a CRLF.
	return strings.Contains(strings.TrimSuffix(Decode(head), "\r"), "\r")
}

// Show gives as much of raw as fits in limit bytes of valid UTF-8, with a
// replacement character for each invalid byte, and breaks no character. It
// also says how many bytes of raw that took.
func Show(raw []byte, limit int) (shown string, used int) {
	if len(raw) <= limit && utf8.Valid(raw) {
		return string(raw), len(raw)
	}
	out := make([]byte, 0, max(0, min(len(raw), limit)))
	for used < len(raw) {
		r, size := utf8.DecodeRune(raw[used:])
		if len(out)+utf8.RuneLen(r) > limit {
			break
		}
		out, used = utf8.AppendRune(out, r), used+size
	}
	return string(out), used
}

// RuneStart moves at back to the start of the character that it lies in.
func RuneStart[S string | []byte](s S, at int) int {
	for i := at; i >= 0 && i > at-utf8.UTFMax; i-- {
		if i == len(s) || utf8.RuneStart(s[i]) {
			return i
		}
	}
	return at
}
