package mcpserver

import "strings"

// Argument is one row of a tool's reference entry.
type Argument struct {
	Name     string // a member of an array's items is written edits[].oldText
	Type     string
	Required bool
	Default  string
	Doc      string
}

// Arguments lists what the tool takes, for people.
func (t Tool) Arguments() []Argument { return t.params.arguments("") }

func (s *shape) arguments(prefix string) []Argument {
	var rows []Argument
	for _, f := range s.fields {
		row := Argument{Name: prefix + f.name, Type: string(f.kind), Required: f.required, Default: string(f.fallback), Doc: f.doc}
		if len(f.enum) > 0 {
			row.Type = strings.Join(f.enum, " or ")
		}
		if f.kind != kindArray {
			rows = append(rows, row)
			continue
		}
		row.Type = string(f.elem.kind) + "[]"
		rows = append(append(rows, row), f.elem.arguments(row.Name+"[].")...)
	}
	return rows
}
