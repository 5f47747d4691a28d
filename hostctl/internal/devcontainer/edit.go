package devcontainer

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/internal/fault"
)

// Bytes returns the file as it would be saved.
func (c *Config) Bytes() []byte {
	if c.HasBOM {
		return append([]byte(byteOrderMark), c.text...)
	}
	return c.text
}

// with returns the configuration with an item at the end of the top-level
// array ('[') or object ('{') of that name, which is made if it is absent.
func (c *Config) with(name string, opener hujson.Kind, item string) (*Config, error) {
	container, ok := member(c.root, name)
	switch {
	case !ok && opener == '[':
		container, item = c.root, quote(name)+": ["+item+"]"
	case !ok:
		container, item = c.root, quote(name)+": { "+item+" }"
	case container.Value.Kind() != opener:
		return nil, fault.New(Invalid, "%q in %s should start with %c", name, c.Path, opener).Next("Correct it.")
	}
	edited, err := parse(c.Folder, c.Path, appendItem(c.text, container, item))
	if err == nil {
		edited.HasBOM = c.HasBOM
	}
	return edited, err
}

// appendItem inserts an item at the end of an array or object, and changes nothing else. If
// the closing bracket is on its own line, the item gets a line too, with the indentation and
// trailing comma of the item before it.
func appendItem(text []byte, container hujson.Value, item string) []byte {
	var first, last *hujson.Value // These are the first and last values of the final item.
	switch value := container.Value.(type) {
	case *hujson.Object:
		if n := len(value.Members); n > 0 {
			first, last = &value.Members[n-1].Name, &value.Members[n-1].Value
		}
	case *hujson.Array:
		if n := len(value.Elements); n > 0 {
			first, last = &value.Elements[n-1], &value.Elements[n-1]
		}
	}
	closer := container.EndOffset - 1
	end := container.StartOffset + 1
	if last != nil {
		end = last.EndOffset
	}

	lineStart, indent := lineOf(text, closer)
	if lineStart+len(indent) != closer {
		if last != nil {
			item = ", " + item
		}
		return slices.Concat(text[:end], []byte(item), text[end:])
	}

	indent += "  "
	comma := ""
	if last != nil {
		_, indent = lineOf(text, first.StartOffset)
		// The parser gives the last item an AfterExtra only if a comma follows it.
		if comma = ","; last.AfterExtra != nil {
			comma, item = "", item+","
		}
	}
	newline := "\n"
	if bytes.HasSuffix(text[:lineStart], []byte("\r\n")) {
		newline = "\r\n"
	}
	return slices.Concat(text[:end], []byte(comma), text[end:lineStart], []byte(indent+item+newline), text[lineStart:])
}

// lineOf returns the start and the indentation of the line that holds offset.
func lineOf(text []byte, offset int) (start int, indent string) {
	start = bytes.LastIndexByte(text[:offset], '\n') + 1
	line := string(text[start:offset])
	return start, strings.TrimSuffix(line, strings.TrimLeft(line, " \t"))
}

// WithRunArgs returns the configuration with further flags for `docker run`.
func (c *Config) WithRunArgs(args ...string) (*Config, error) {
	var err error
	for i := 0; err == nil && i < len(args); i++ {
		c, err = c.with("runArgs", '[', quote(args[i]))
	}
	return c, err
}
