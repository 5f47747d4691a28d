package mcpserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// defaultMaxItems bounds an array or a map that has no max tag.
const defaultMaxItems = 10_000

// param is an argument, a part of one, or all of a call's arguments together.
// It adds to the schema what decoding needs and clients are not told.
type param struct {
	*jsonschema.Schema
	elem   *param  // the items of an array, or the values of a map
	fields []field // the members of a struct
	// content marks a string that may be as long as the request.
	content bool
}

type field struct {
	*param
	name     string
	aliases  []string
	index    []int
	required bool
}

// paramsOf describes the struct A, which is tagged as Declare says.
func paramsOf[A any]() *param {
	schema, err := jsonschema.For[A](nil)
	if err != nil {
		panic("mcpserver: " + err.Error())
	}
	return newParam(schema, reflect.TypeFor[A]())
}

// newParam completes the schema that was inferred for t.
func newParam(schema *jsonschema.Schema, t reflect.Type) *param {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	// Several clients reject a list of types, such as ["null", "array"].
	if n := len(schema.Types); n > 0 {
		schema.Type, schema.Types = schema.Types[n-1], nil
	}
	p := &param{Schema: schema}
	switch t.Kind() {
	case reflect.Slice:
		p.elem, p.MaxItems = newParam(schema.Items, t.Elem()), new(defaultMaxItems)
	case reflect.Map:
		p.elem = newParam(schema.AdditionalProperties, t.Elem())
	case reflect.Struct:
		// Aliases are accepted without being listed, so other names cannot be forbidden.
		p.AdditionalProperties = nil
		if p.Properties == nil {
			p.Properties = map[string]*jsonschema.Schema{}
		}
		for _, f := range reflect.VisibleFields(t) {
			if f.IsExported() && !f.Anonymous {
				p.fields = append(p.fields, newField(schema, f))
			}
		}
	default:
	}
	return p
}

func newField(object *jsonschema.Schema, f reflect.StructField) field {
	name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
	if name == "" {
		panic(fmt.Sprintf("mcpserver: argument %s has no json tag", f.Name))
	}
	p := newParam(object.Properties[name], f.Type)
	p.Description, p.content = f.Tag.Get("doc"), f.Tag.Get("content") == "true"
	if p.Type == "array" {
		p.MinItems, p.MaxItems = numberTag[int](f, "min"), cmp.Or(numberTag[int](f, "max"), p.MaxItems)
	} else {
		p.Minimum, p.Maximum = numberTag[float64](f, "min"), numberTag[float64](f, "max")
	}
	for _, choice := range listTag(f, "enum") {
		p.Enum = append(p.Enum, choice)
	}
	if text, ok := f.Tag.Lookup("default"); ok {
		if p.Type == "string" {
			text = strconv.Quote(text)
		}
		p.Default = json.RawMessage(text)
	}
	return field{param: p, name: name, aliases: listTag(f, "alias"), index: f.Index, required: !strings.HasPrefix(options, "omit")}
}

func listTag(f reflect.StructField, key string) []string {
	return strings.FieldsFunc(f.Tag.Get(key), func(r rune) bool { return r == ',' })
}

func numberTag[N int | float64](f reflect.StructField, key string) *N {
	text, ok := f.Tag.Lookup(key)
	if !ok {
		return nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(fmt.Sprintf("mcpserver: argument %s: %s tag: %v", f.Name, key, err))
	}
	return new(N(n))
}

// choices lists the values of an enum.
func (p *param) choices() []string {
	choices := make([]string, len(p.Enum))
	for i, choice := range p.Enum {
		choices[i] = fmt.Sprint(choice)
	}
	return choices
}
