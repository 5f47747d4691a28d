package mcpserver

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// shape is a Go type as clients see it. Each has exactly one JSON type, since
// several clients reject $ref, oneOf and lists of types.
type shape struct {
	kind   kind
	elem   *shape  // of an array, or of an object with free keys
	fields []field // of an object with fixed keys
}

type kind string

const (
	kindString  kind = "string"
	kindBoolean kind = "boolean"
	kindInteger kind = "integer"
	kindNumber  kind = "number"
	kindArray   kind = "array"
	kindObject  kind = "object"
)

type field struct {
	*shape
	name     string
	aliases  []string
	index    []int
	doc      string
	required bool
	fallback json.RawMessage
	min, max *float64
	enum     []string
}

func shapeOf(t reflect.Type) *shape {
	switch t.Kind() {
	case reflect.Pointer:
		return shapeOf(t.Elem())
	case reflect.String:
		return &shape{kind: kindString}
	case reflect.Bool:
		return &shape{kind: kindBoolean}
	case reflect.Int, reflect.Int64:
		return &shape{kind: kindInteger}
	case reflect.Float64:
		return &shape{kind: kindNumber}
	case reflect.Slice:
		return &shape{kind: kindArray, elem: shapeOf(t.Elem())}
	case reflect.Map:
		return &shape{kind: kindObject, elem: shapeOf(t.Elem())}
	case reflect.Struct:
		s := &shape{kind: kindObject}
		for _, f := range reflect.VisibleFields(t) {
			if f.IsExported() && !f.Anonymous {
				s.fields = append(s.fields, fieldOf(f))
			}
		}
		return s
	default:
		panic(fmt.Sprintf("mcpserver: %s cannot be a tool's argument", t))
	}
}

func fieldOf(f reflect.StructField) field {
	name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
	if name == "" {
		panic(fmt.Sprintf("mcpserver: argument %s has no json tag", f.Name))
	}
	out := field{
		shape:    shapeOf(f.Type),
		name:     name,
		aliases:  listTag(f, "alias"),
		index:    f.Index,
		doc:      f.Tag.Get("doc"),
		required: !strings.HasPrefix(options, "omit"),
		min:      numberTag(f, "min"),
		max:      numberTag(f, "max"),
		enum:     listTag(f, "enum"),
	}
	if text, ok := f.Tag.Lookup("default"); ok {
		if out.kind == kindString {
			text = strconv.Quote(text)
		}
		out.fallback = json.RawMessage(text)
	}
	return out
}

func listTag(f reflect.StructField, key string) []string {
	return strings.FieldsFunc(f.Tag.Get(key), func(r rune) bool { return r == ',' })
}

func numberTag(f reflect.StructField, key string) *float64 {
	text, ok := f.Tag.Lookup(key)
	if !ok {
		return nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(fmt.Sprintf("mcpserver: argument %s: %s tag: %v", f.Name, key, err))
	}
	return &n
}

// Schema is the subset of JSON Schema that tools are described in.
type Schema struct {
	Type        string          `json:"type"`
	Description string          `json:"description,omitempty"`
	Enum        []string        `json:"enum,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`
	Minimum     *float64        `json:"minimum,omitempty"`
	Maximum     *float64        `json:"maximum,omitempty"`
	MinItems    *float64        `json:"minItems,omitempty"`
	MaxItems    *float64        `json:"maxItems,omitempty"`
	Items       *Schema         `json:"items,omitempty"`
	Properties  Properties      `json:"properties,omitzero"`
	Required    []string        `json:"required,omitempty"`
	Values      *Schema         `json:"additionalProperties,omitempty"`
}

// Properties are an object's members, in the order of their declaration.
type Properties []Property

// Property is one member of an object.
type Property struct {
	Name string
	Schema
}

// MarshalJSON keeps the declared order, in which models tend to write arguments.
func (ps Properties) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, p := range ps {
		if i > 0 {
			out = append(out, ',')
		}
		schema, err := json.Marshal(p.Schema)
		if err != nil {
			return nil, err
		}
		out = append(append(strconv.AppendQuote(out, p.Name), ':'), schema...)
	}
	return append(out, '}'), nil
}

// Schema describes the tool's arguments.
func (t Tool) Schema() Schema { return t.params.schema() }

func (s *shape) schema() Schema {
	out := Schema{Type: string(s.kind)}
	switch {
	case s.kind == kindArray:
		out.Items = new(s.elem.schema())
	case s.elem != nil:
		out.Values = new(s.elem.schema())
	case s.kind == kindObject:
		out.Properties = Properties{}
	}
	for _, f := range s.fields {
		member := f.schema()
		member.Description, member.Enum, member.Default = f.doc, f.enum, f.fallback
		if f.kind == kindArray {
			member.MinItems, member.MaxItems = f.min, f.max
		} else {
			member.Minimum, member.Maximum = f.min, f.max
		}
		out.Properties = append(out.Properties, Property{Name: f.name, Schema: member})
		if f.required {
			out.Required = append(out.Required, f.name)
		}
	}
	return out
}
