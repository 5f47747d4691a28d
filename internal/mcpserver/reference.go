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

// Arguments describes the tool's arguments for a reference page.
func (t Tool) Arguments() []Argument { return t.params().arguments("") }

func (p *param) arguments(prefix string) []Argument {
	var rows []Argument
	for _, f := range p.fields {
		row := Argument{Name: prefix + f.name, Type: f.Type, Required: f.required, Default: string(f.Default), Doc: f.Description}
		if len(f.Enum) > 0 {
			row.Type = strings.Join(f.choices(), " or ")
		}
		if f.Type != "array" {
			rows = append(rows, row)
			continue
		}
		row.Type = f.elem.Type + "[]"
		rows = append(append(rows, row), f.elem.arguments(row.Name+"[].")...)
	}
	return rows
}
