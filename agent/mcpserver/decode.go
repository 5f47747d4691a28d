package mcpserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"bulkhead/agent/fault"
)

func isAbsent(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

// decodeArguments decodes all of a call's arguments, which may be left out.
func (s *shape) decodeArguments(raw json.RawMessage, v reflect.Value) error {
	if isAbsent(raw) {
		return s.decodeStruct(nil, v, "")
	}
	return s.decode(raw, v, "")
}

// decode stores raw in v, which has this shape. Models and some clients send
// numbers, booleans, arrays and objects as strings, so a string is opened and
// read as the declared type. at names the value in errors.
func (s *shape) decode(raw json.RawMessage, v reflect.Value, at string) error {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	raw = bytes.TrimSpace(raw)
	if isAbsent(raw) {
		return s.mismatch(raw, at)
	}
	text, quoted := "", raw[0] == '"'
	if quoted && json.Unmarshal(raw, &text) != nil {
		return s.mismatch(raw, at)
	}
	opened := raw
	if quoted && s.kind != kindString {
		opened = bytes.TrimSpace([]byte(text))
	}

	switch s.kind {
	case kindArray:
		return s.decodeArray(raw, opened, v, at)
	case kindObject:
		var members map[string]json.RawMessage
		if json.Unmarshal(opened, &members) != nil || members == nil {
			return s.mismatch(raw, at)
		}
		if s.elem != nil {
			return s.decodeMap(members, v, at)
		}
		return s.decodeStruct(members, v, at)
	default:
		if !quoted || s.kind != kindString {
			text = string(opened)
		}
		if raw[0] == '[' || raw[0] == '{' || !s.setScalar(text, v) {
			return s.mismatch(raw, at)
		}
		return nil
	}
}

func (s *shape) setScalar(text string, v reflect.Value) bool {
	switch s.kind {
	case kindString:
		v.SetString(text)
		return true
	case kindBoolean:
		v.SetBool(strings.EqualFold(text, "true"))
		return v.Bool() || strings.EqualFold(text, "false")
	default:
		// Past 2^53 a JSON number no longer names one integer. NaN fails this too.
		n, err := strconv.ParseFloat(text, 64)
		if exact := math.Abs(n) < 1<<53; err != nil || !exact {
			return false
		}
		if s.kind == kindNumber {
			v.SetFloat(n)
			return true
		}
		v.SetInt(int64(n))
		return n == math.Trunc(n)
	}
}

func (s *shape) decodeArray(raw, opened json.RawMessage, v reflect.Value, at string) error {
	var items []json.RawMessage
	if json.Unmarshal(opened, &items) != nil || items == nil {
		// A lone value stands for a list of one. It may begin with a bracket
		// and still be no JSON, as the file name "[id].tsx" does.
		items = []json.RawMessage{raw}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := s.elem.decode(item, v.Index(i), fmt.Sprintf("%s[%d]", at, i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *shape) decodeMap(members map[string]json.RawMessage, v reflect.Value, at string) error {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(members)))
	for key, raw := range members {
		value := reflect.New(v.Type().Elem()).Elem()
		if err := s.elem.decode(raw, value, within(at, clip(key))); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), value)
	}
	return nil
}

func (s *shape) decodeStruct(members map[string]json.RawMessage, v reflect.Value, at string) error {
	given := make([]json.RawMessage, len(s.fields))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name || slices.Contains(f.aliases, name) })
		switch {
		case i < 0:
			return fault.New(fault.InvalidArgument, "unknown argument %q", within(at, clip(name))).Next("%s", s.validNames())
		case isAbsent(members[name]):
		case given[i] != nil:
			return fault.New(fault.InvalidArgument, "%s is given under two names", within(at, s.fields[i].name)).Next("Give it once.")
		default:
			given[i] = members[name]
		}
	}
	for i, f := range s.fields {
		raw, name := given[i], within(at, f.name)
		if raw == nil {
			raw = f.fallback
		}
		if raw == nil {
			if f.required {
				return fault.New(fault.InvalidArgument, "the argument %s is missing", name).Next("%s", s.validNames())
			}
			continue
		}
		value := v.FieldByIndex(f.index)
		if err := f.decode(raw, value, name); err != nil {
			return err
		}
		if err := f.check(reflect.Indirect(value), name); err != nil {
			return err
		}
	}
	return nil
}

func (f field) check(v reflect.Value, at string) error {
	var n float64
	switch f.kind {
	case kindInteger:
		n = float64(v.Int())
	case kindNumber:
		n = v.Float()
	case kindArray:
		n, at = float64(v.Len()), "the length of "+at
	default:
		if len(f.enum) > 0 && !slices.Contains(f.enum, v.String()) {
			return fault.New(fault.InvalidArgument, "%s cannot be %q", at, clip(v.String())).Next("Use one of: %s.", strings.Join(f.enum, ", "))
		}
		return nil
	}
	plain := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	if f.min != nil && n < *f.min {
		return fault.New(fault.InvalidArgument, "%s is %s", at, plain(n)).Next("It must be at least %s.", plain(*f.min))
	}
	if f.max != nil && n > *f.max {
		return fault.New(fault.InvalidArgument, "%s is %s", at, plain(n)).Next("It must be at most %s.", plain(*f.max))
	}
	return nil
}

// mismatch names the type that came and never the value, which may be a secret.
func (s *shape) mismatch(raw json.RawMessage, at string) error {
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
	if at == "" {
		at = "the arguments"
	}
	return fault.New(fault.InvalidArgument, "%s must be a JSON %s, and %s that does not read as one was given", at, s.kind, got).Next("Send it as the tool's schema declares it.")
}

func (s *shape) validNames() string {
	if len(s.fields) == 0 {
		return "This tool takes no arguments."
	}
	names := make([]string, len(s.fields))
	for i, f := range s.fields {
		names[i] = f.name
		if f.required {
			names[i] += " (required)"
		}
	}
	return "The valid arguments are: " + strings.Join(names, ", ") + "."
}

func within(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
