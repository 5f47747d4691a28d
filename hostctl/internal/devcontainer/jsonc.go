package devcontainer

import (
	"iter"

	"github.com/tailscale/hujson"
)

// members yields an object's members in order, repeated names included.
func members(value hujson.Value) iter.Seq2[string, hujson.Value] {
	return func(yield func(string, hujson.Value) bool) {
		object, ok := value.Value.(*hujson.Object)
		for i := 0; ok && i < len(object.Members); i++ {
			ok = yield(textOf(object.Members[i].Name), object.Members[i].Value)
		}
	}
}

// member returns an object's value for a name. If the name is repeated, the last one counts, as in JavaScript.
func member(value hujson.Value, name string) (found hujson.Value, ok bool) {
	for candidate, value := range members(value) {
		if candidate == name {
			found, ok = value, true
		}
	}
	return found, ok
}

// items returns an array's elements, and any other value as a list of one.
func items(value hujson.Value) []hujson.Value {
	if array, ok := value.Value.(*hujson.Array); ok {
		return array.Elements
	}
	return []hujson.Value{value}
}

// textOf returns a string's contents, and "" for any other value.
func textOf(value hujson.Value) string {
	if literal, ok := value.Value.(hujson.Literal); ok && literal.Kind() == '"' {
		return literal.String()
	}
	return ""
}

// compact renders a value on one line, without its comments.
func compact(value hujson.Value) string {
	value = value.Clone()
	value.Minimize()
	return value.String()
}

func quote(text string) string { return string(hujson.String(text)) }
