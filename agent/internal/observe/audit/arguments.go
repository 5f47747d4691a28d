package audit

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"bulkhead/agent/internal/fs/text"
)

const (
	// maxArguments is roughly the most bytes of a call's arguments that a line keeps.
	maxArguments = 16 << 10
	// maxRedacted is the longest string that is searched for credentials. A longer one is
	// logged only as its size. No command can be longer than this.
	maxRedacted = 256 << 10
	maxDepth    = 8
	maxName     = 64
)

// isLoggedArgument reports whether an argument's text may be logged, because it is a name, a
// command or a setting. All other text is treated as file content, so that a new or misspelt
// argument cannot bring a file into the log.
func isLoggedArgument(argument string) bool {
	switch argument {
	case "path", "file_path", "paths", "source", "destination", "children", "cwd", "directory", "file", "files", "workspace_path", "disk_path",
		"to", "since",
		"pattern", "glob", "excludePatterns", "command", "jobId", "waitFor", "id", "before", "after", "mode", "output_mode",
		"message", "url", "remote", "branch", "ref", "ref1", "ref2", "args", "prompt", "mark",
		// Some clients send numbers and booleans as strings.
		"offset", "limit", "depth", "context", "timeout", "cursor", "waitMs", "background", "pace",
		"dryRun", "force", "recursive", "overwrite", "replaceAll", "replace_all", "all", "staged", "create", "git", "only", "skipConflicts":
		return true
	}
	return false
}

// argumentCopier copies a call's arguments into the log. It reads with jsontext,
// which steps over a file's content without copying it; encoding/json would
// take longer than writing the file did.
type argumentCopier struct {
	in     *jsontext.Decoder
	out    []byte
	redact func(string) string
}

// summarizeArguments returns the arguments as they are logged. Content becomes {"bytes":N},
// other text is redacted, and "…" marks what was cut. Arguments that are not valid JSON are
// logged only as their size.
func summarizeArguments(arguments []byte, redact func(string) string) []byte {
	if len(bytes.TrimSpace(arguments)) == 0 {
		return []byte("{}")
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(arguments), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	c := argumentCopier{in: in, out: make([]byte, 0, 128), redact: redact}
	if c.value(false) != nil {
		return appendSize(nil, len(arguments))
	}
	return c.out
}

func (c *argumentCopier) value(shown bool) error {
	kind := c.in.PeekKind()
	if c.in.StackDepth() < maxDepth && (kind == '{' || kind == '[') {
		return c.members(kind, shown)
	}
	raw, err := c.in.ReadValue()
	switch {
	case err != nil:
		return err
	case kind == '"' && shown && len(raw) <= maxRedacted:
		// The start of a path or a command is kept even if the line is already full.
		c.text(raw, max(256, maxArguments-len(c.out)))
	case kind == '"':
		c.out = appendSize(c.out, unquotedSize(raw))
	case kind == '{' || kind == '[' || len(raw) > maxName:
		c.out = appendSize(c.out, len(raw))
	default:
		c.out = append(c.out, raw...)
	}
	return nil
}

// members copies an object or an array.
func (c *argumentCopier) members(kind jsontext.Kind, shown bool) error {
	if _, err := c.in.ReadToken(); err != nil {
		return err
	}
	c.out = append(c.out, byte(kind))
	// A long list leaves room for the arguments that follow it.
	room, closing, omission := maxArguments, jsontext.Kind(']'), `"… `
	if kind == '{' {
		closing, omission = '}', `"…":"`
		if c.in.StackDepth() == 1 {
			room += 4 << 10
		}
	}
	kept, omitted := 0, 0
	for c.in.PeekKind() != closing {
		var err error
		if len(c.out) > room {
			omitted++
			err = c.skipMember(kind)
		} else {
			c.separate(kept)
			kept++
			err = c.member(kind, shown)
		}
		if err != nil {
			return err
		}
	}
	if omitted > 0 {
		c.separate(kept)
		c.out = append(c.out, omission+strconv.Itoa(omitted)+` more"`...)
	}
	c.out = append(c.out, byte(closing))
	_, err := c.in.ReadToken()
	return err
}

func (c *argumentCopier) separate(kept int) {
	if kept > 0 {
		c.out = append(c.out, ',')
	}
}

func (c *argumentCopier) member(in jsontext.Kind, shown bool) error {
	if in == '{' {
		name, err := c.in.ReadValue()
		if err != nil {
			return err
		}
		shown = isLoggedArgument(string(name[1 : len(name)-1]))
		if len(name) > maxName {
			name = jsontext.Value(`"…"`)
		}
		c.text(name, maxName)
		c.out = append(c.out, ':')
	}
	return c.value(shown)
}

func (c *argumentCopier) skipMember(in jsontext.Kind) error {
	if in == '{' {
		if err := c.in.SkipValue(); err != nil {
			return err
		}
	}
	return c.in.SkipValue()
}

// text copies a string, redacted and then cut to limit. Cutting first could leave half a
// credential, which would not be recognised.
func (c *argumentCopier) text(quoted []byte, limit int) {
	// The decoder has checked the syntax. The only other error is for invalid UTF-8, which is
	// replaced.
	plain, _ := jsontext.AppendUnquote(nil, quoted)
	s := c.redact(string(plain))
	if len(s) > limit {
		cut := text.RuneStart(s, limit)
		s = s[:cut] + "… " + strconv.Itoa(len(s)-cut) + " more bytes"
	}
	c.out, _ = jsontext.AppendQuote(c.out, strings.ToValidUTF8(s, "\uFFFD"))
}

func appendSize(out []byte, size int) []byte {
	return append(strconv.AppendInt(append(out, `{"bytes":`...), int64(size), 10), '}')
}

// unquotedSize is the length that a valid JSON string has once decoded.
func unquotedSize(quoted []byte) int {
	size := len(quoted) - len(`""`)
	for {
		_, escape, found := bytes.Cut(quoted, []byte{'\\'})
		if !found {
			return size
		}
		if escape[0] != 'u' {
			size, quoted = size-1, escape[1:]
			continue
		}
		size, quoted = size-len(`\u0000`), escape[5:]
		switch unit, _ := strconv.ParseUint(string(escape[1:5]), 16, 16); {
		case unit < 0x80:
			size++
		case unit < 0x800, unit >= 0xD800 && unit < 0xE000: // half of a four-byte character
			size += 2
		default:
			size += 3
		}
	}
}
