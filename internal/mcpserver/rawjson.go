package mcpserver

import (
	"bytes"
	"encoding/json"
	"iter"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// The functions in this file read JSON without copying it. A request may be tens
// of megabytes, and encoding/json would copy it once for each level of nesting.

// maxName is how much of a member's name is read. No real name comes near it.
const maxName = 64 << 10

func isAbsent(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

func isArray(raw json.RawMessage) bool { return bytes.HasPrefix(raw, []byte("[")) }

func isObject(raw json.RawMessage) bool { return bytes.HasPrefix(raw, []byte("{")) }

// elements iterates over the members of a JSON object, or the items of an array,
// whose names are empty. Each value is a slice of raw. The iteration ends early
// if raw is malformed.
func elements(raw json.RawMessage) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		in := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		if _, err := in.ReadToken(); err != nil {
			return
		}
		for kind := in.PeekKind(); kind != '}' && kind != ']'; kind = in.PeekKind() {
			var name string
			if isObject(raw) {
				quoted, err := in.ReadValue()
				if err != nil {
					return
				}
				name = unquote(quoted[:min(len(quoted), maxName)])
			}
			value, err := in.ReadValue()
			if end := int(in.InputOffset()); err != nil || !yield(name, raw[end-len(value):end]) {
				return
			}
		}
	}
}

// count gives the number of members or items in raw.
func count(raw json.RawMessage) (n int) {
	for range elements(raw) {
		n++
	}
	return n
}

// unquote gives the text of a JSON string. Half of a surrogate pair becomes U+FFFD.
func unquote(quoted []byte) string {
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return unsafe.String(unsafe.SliceData(text), len(text)) // Nothing else refers to text.
}
