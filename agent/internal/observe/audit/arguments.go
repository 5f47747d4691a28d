package audit

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"bulkhead/agent/internal/fs/text"
)

const (
	// maxArguments is about the most that a line keeps of a call's arguments.
	maxArguments = 16 << 10
	// maxRedacted is the longest string that is searched for credentials, and
	// so the longest of which any is kept. No command can be longer.
	maxRedacted = 256 << 10
	maxDepth    = 8
	maxName     = 64
)

// named reports whether an argument's text is a name, a command or a setting.
// All other text is taken for content, so that a new or misspelt argument
// cannot bring a file into the log.
func named(argument string) bool {
	switch argument {
	case "path", "paths", "source", "destination", "children", "cwd", "directory", "file", "files", "workspace_path", "disk_path",
		"pattern", "glob", "excludePatterns", "command", "jobId", "waitFor", "id", "before", "after", "mode",
		"message", "url", "remote", "branch", "ref", "ref1", "ref2", "args",
		// Some clients send numbers and booleans as strings.
		"offset", "limit", "depth", "context", "timeout", "cursor", "waitMs", "background", "pace",
		"dryRun", "force", "recursive", "overwrite", "replaceAll", "all", "staged", "create":
		return true
	}
	return false
}

// digester copies a call's arguments into the log. It reads with jsontext,
// which steps over a file's content without copying it; encoding/json would
// take longer than writing the file did.
type digester struct {
	in     *jsontext.Decoder
	out    []byte
	redact func(string) string
}

// digest gives arguments as they are logged: content as {"bytes":N}, other
// text redacted, and "…" where there was too much. Arguments that are not JSON
// are all content.
func digest(arguments []byte, redact func(string) string) []byte {
	if len(bytes.TrimSpace(arguments)) == 0 {
		return []byte("{}")
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(arguments), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	d := digester{in: in, out: make([]byte, 0, 128), redact: redact}
	if d.value(false) != nil {
		return appendSize(nil, len(arguments))
	}
	return d.out
}

func (d *digester) value(shown bool) error {
	kind := d.in.PeekKind()
	if d.in.StackDepth() < maxDepth && (kind == '{' || kind == '[') {
		return d.members(kind, shown)
	}
	raw, err := d.in.ReadValue()
	switch {
	case err != nil:
		return err
	case kind == '"' && shown && len(raw) <= maxRedacted:
		// However much came before, the start of a path or a command is kept.
		d.text(raw, max(256, maxArguments-len(d.out)))
	case kind == '"':
		d.out = appendSize(d.out, unquotedSize(raw))
	case kind == '{' || kind == '[' || len(raw) > maxName:
		d.out = appendSize(d.out, len(raw))
	default:
		d.out = append(d.out, raw...)
	}
	return nil
}

// members copies an object or an array.
func (d *digester) members(kind jsontext.Kind, shown bool) error {
	if _, err := d.in.ReadToken(); err != nil {
		return err
	}
	d.out = append(d.out, byte(kind))
	// A long list leaves room for the arguments that follow it.
	room, closing, omission := maxArguments, jsontext.Kind(']'), `"… `
	if kind == '{' {
		closing, omission = '}', `"…":"`
		if d.in.StackDepth() == 1 {
			room += 4 << 10
		}
	}
	kept, omitted := 0, 0
	for d.in.PeekKind() != closing {
		var err error
		if len(d.out) > room {
			omitted++
			err = d.skipMember(kind)
		} else {
			d.separate(kept)
			kept++
			err = d.member(kind, shown)
		}
		if err != nil {
			return err
		}
	}
	if omitted > 0 {
		d.separate(kept)
		d.out = append(d.out, omission+strconv.Itoa(omitted)+` more"`...)
	}
	d.out = append(d.out, byte(closing))
	_, err := d.in.ReadToken()
	return err
}

func (d *digester) separate(kept int) {
	if kept > 0 {
		d.out = append(d.out, ',')
	}
}

func (d *digester) member(in jsontext.Kind, shown bool) error {
	if in == '{' {
		name, err := d.in.ReadValue()
		if err != nil {
			return err
		}
		shown = named(string(name[1 : len(name)-1]))
		if len(name) > maxName {
			name = jsontext.Value(`"…"`)
		}
		d.text(name, maxName)
		d.out = append(d.out, ':')
	}
	return d.value(shown)
}

func (d *digester) skipMember(in jsontext.Kind) error {
	if in == '{' {
		if err := d.in.SkipValue(); err != nil {
			return err
		}
	}
	return d.in.SkipValue()
}

// text redacts before it cuts, since half a credential is not recognised.
func (d *digester) text(quoted []byte, limit int) {
	// The decoder has checked it. Invalid UTF-8 is reported, and also replaced.
	plain, _ := jsontext.AppendUnquote(nil, quoted)
	s := d.redact(string(plain))
	if len(s) > limit {
		cut := text.RuneStart(s, limit)
		s = s[:cut] + "… " + strconv.Itoa(len(s)-cut) + " more bytes"
	}
	d.out, _ = jsontext.AppendQuote(d.out, strings.ToValidUTF8(s, "\uFFFD"))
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
