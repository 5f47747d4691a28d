package mcpserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"bulkhead/internal/fault"
)

// maxText bounds the strings of one call together, apart from those tagged as content.
const maxText = 4 << 20

// decoder turns a call's arguments into Go values, and checks each limit before
// it spends the memory that the limit bounds. jsonschema's own validator needs
// the whole value decoded first, and its errors do not say what to send.
//
// Models and some clients send numbers, booleans, arrays and objects as strings,
// so the text of a string is read as the declared type.
type decoder struct {
	textSize int
	ignored  []string // the unknown arguments that are not errors
}

// decodeArguments decodes all of a call's arguments, which may be left out.
func decodeArguments[A any](p *param, raw json.RawMessage, ignored []string) (args A, err error) {
	if isAbsent(raw) {
		raw = json.RawMessage("{}")
	}
	err = (&decoder{ignored: ignored}).value(p, bytes.TrimSpace(raw), reflect.ValueOf(&args).Elem(), "")
	return args, err
}

// value stores raw in v. at names the value in errors.
func (d *decoder) value(p *param, raw json.RawMessage, v reflect.Value, at string) error {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if isAbsent(raw) {
		return p.mismatch(raw, at)
	}
	quoted, scalar := raw[0] == '"', !isArray(raw) && !isObject(raw)
	if scalar && !p.content {
		if d.textSize += len(raw); d.textSize > maxText {
			return fault.New(fault.TooLarge, "at %s, the call has more than %d bytes of text that is not a file's content", cmp.Or(at, "the arguments"), maxText).
				Next("Shorten it, or split the work over several calls.")
		}
	}
	if p.Type == "string" && quoted {
		return p.setString(unquote(raw), v, at)
	}
	inner := raw
	if quoted {
		inner = bytes.TrimSpace([]byte(unquote(raw)))
	}

	switch wellFormed := !quoted || json.Valid(inner); {
	case p.Type == "array" && isArray(inner) && wellFormed:
		return d.array(p, inner, v, at)
	case p.Type == "array":
		// A lone value stands for a list of one. It may begin with a bracket
		// and still not be JSON, as the file name "[id].tsx" does.
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		return cmp.Or(checkRange(1, p.MinItems, p.MaxItems, "the length of "+at), d.value(p.elem, raw, v.Index(0), at+"[0]"))
	case p.Type == "object" && isObject(inner) && wellFormed && p.elem != nil:
		return d.dictionary(p, inner, v, at)
	case p.Type == "object" && isObject(inner) && wellFormed:
		return d.object(p, inner, v, at)
	case p.Type == "object" || !scalar:
		return p.mismatch(raw, at)
	case p.Type == "string":
		return p.setString(string(raw), v, at)
	case p.Type == "boolean":
		if v.SetBool(bytes.EqualFold(inner, []byte("true"))); !v.Bool() && !bytes.EqualFold(inner, []byte("false")) {
			return p.mismatch(raw, at)
		}
		return nil
	}

	// From 2^53 on, a JSON number no longer names one integer. NaN fails this test too.
	n, err := strconv.ParseFloat(string(inner), 64)
	switch exact := math.Abs(n) < 1<<53; {
	case err != nil || !exact || p.Type == "integer" && n != math.Trunc(n):
		return p.mismatch(raw, at)
	case p.Type == "integer":
		v.SetInt(int64(n))
	default:
		v.SetFloat(n)
	}
	return checkRange(n, p.Minimum, p.Maximum, at)
}

func (p *param) setString(text string, v reflect.Value, at string) error {
	if choices := p.choices(); len(choices) > 0 && !slices.Contains(choices, text) {
		return fault.New(fault.InvalidArgument, "%s cannot be %q", at, clip(text)).Next("Use one of: %s.", strings.Join(choices, ", "))
	}
	v.SetString(text)
	return nil
}

func (d *decoder) array(p *param, raw json.RawMessage, v reflect.Value, at string) error {
	n := count(raw)
	if err := checkRange(n, p.MinItems, p.MaxItems, "the length of "+at); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), n, n))
	i := 0
	for _, item := range elements(raw) {
		if err := d.value(p.elem, item, v.Index(i), at+"["+strconv.Itoa(i)+"]"); err != nil {
			return err
		}
		i++
	}
	return nil
}

func (d *decoder) dictionary(p *param, raw json.RawMessage, v reflect.Value, at string) error {
	if err := checkRange(count(raw), nil, new(defaultMaxItems), "the length of "+at); err != nil {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for key, member := range elements(raw) {
		value := reflect.New(v.Type().Elem()).Elem()
		if err := d.value(p.elem, member, value, within(at, clip(key))); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), value)
	}
	return nil
}

func (d *decoder) object(p *param, raw json.RawMessage, v reflect.Value, at string) error {
	given, givenAs := make([]json.RawMessage, len(p.fields)), make([]string, len(p.fields))
	for name, member := range elements(raw) {
		i := slices.IndexFunc(p.fields, func(f field) bool { return f.name == name || slices.Contains(f.aliases, name) })
		switch {
		case i < 0 && at == "" && slices.Contains(d.ignored, name):
		case i < 0:
			return fault.New(fault.InvalidArgument, "unknown argument %q", within(at, clip(name))).Next("%s", p.validNames())
		case isAbsent(member):
		case given[i] != nil && givenAs[i] != name:
			return fault.New(fault.InvalidArgument, "%s is given under two names", within(at, p.fields[i].name)).Next("Give it once.")
		default:
			given[i], givenAs[i] = member, name
		}
	}
	for i, f := range p.fields {
		member, name := given[i], within(at, f.name)
		if member == nil {
			member = f.Default
		}
		if member != nil {
			if err := d.value(f.param, member, v.FieldByIndex(f.index), name); err != nil {
				return err
			}
		} else if f.required {
			return fault.New(fault.InvalidArgument, "the argument %s is missing", name).Next("%s", p.validNames())
		}
	}
	return nil
}

// checkRange compares n with the bounds that are not nil.
func checkRange[N int | float64](n N, least, most *N, at string) error {
	plain := func(n N) string { return strconv.FormatFloat(float64(n), 'f', -1, 64) }
	if least != nil && n < *least {
		return fault.New(fault.InvalidArgument, "%s is %s", at, plain(n)).Next("It must be at least %s.", plain(*least))
	}
	if most != nil && n > *most {
		return fault.New(fault.InvalidArgument, "%s is %s", at, plain(n)).Next("It must be at most %s.", plain(*most))
	}
	return nil
}

// mismatch names the type that was sent and never the value, which may be a secret.
func (p *param) mismatch(raw json.RawMessage, at string) error {
	got := "a number"
	switch {
	case isAbsent(raw):
		got = "null"
	case raw[0] == '"':
		got = "a string"
	case raw[0] == '[':
		got = "an array"
	case raw[0] == '{':
		got = "an object"
	case raw[0] == 't' || raw[0] == 'f':
		got = "a boolean"
	}
	return fault.New(fault.InvalidArgument, "%s must be a JSON %s, and %s that does not read as one was given", cmp.Or(at, "the arguments"), p.Type, got).
		Next("Send it as the tool's schema declares it.")
}

func (p *param) validNames() string {
	if len(p.fields) == 0 {
		return "This tool takes no arguments."
	}
	names := make([]string, len(p.fields))
	for i, f := range p.fields {
		names[i] = f.name
		if f.required {
			names[i] += " (required)"
		}
	}
	return fmt.Sprintf("The valid arguments are: %s.", strings.Join(names, ", "))
}

func within(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
