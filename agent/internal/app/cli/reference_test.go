package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/tools"
	"bulkhead/internal/mcpserver"
	"bulkhead/test/manual"
)

func agentWith(t *testing.T, args ...string) *agent {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	if err := flags.Parse(append(args, "--root", t.TempDir(), "--state-dir", t.TempDir())); err != nil {
		t.Fatal(err)
	}
	settings, err := config.Load(config.Sources{Flags: flags, Getenv: func(string) string { return "" }})
	if err != nil {
		t.Fatal(err)
	}
	a, err := openForeground(settings, unsavedMode)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.close)
	return a
}

func TestTheToolReferenceIsCurrent(t *testing.T) {
	a := agentWith(t, "--shell")
	all := a.tools()
	coding := a.codingSet(all).Tools
	onlyInCoding := func(tool mcpserver.Tool) bool {
		return tool.Unlisted && slices.ContainsFunc(coding, func(c mcpserver.Tool) bool { return c.Name == tool.Name && c.Listed() })
	}
	var older strings.Builder
	for _, tool := range all {
		if tool.Unlisted && !onlyInCoding(tool) {
			var names []string
			for _, arg := range tool.Arguments() {
				names = append(names, arg.Name)
			}
			fmt.Fprintf(&older, "- `%s(%s)`\n", tool.Name, strings.Join(names, ", "))
		}
	}
	manual.CheckGenerated(t, "../../../../docs/reference/tools.md", manual.Marker,
		"\n## Listed in the coding set\n"+tools.Reference(all, onlyInCoding)+
			"\n## Listed by default\n"+tools.Reference(all, mcpserver.Tool.Listed)+
			"\n## Older names\n\nThese are [devout's tools](../guides/migration.md#devout).\n\n"+older.String())
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	code := func(text string) string {
		if text == "" {
			return ""
		}
		return "`" + text + "`"
	}
	settings := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(settings)
	var table strings.Builder
	table.WriteString("\n## Settings\n\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n")
	for _, o := range config.Options() {
		name, variables := "", code(o.Variable)
		if o.Flag != "" {
			name = strings.TrimSpace("--" + o.Flag + " " + o.Arg)
		}
		if o.LegacyVariable != "" {
			variables += ", " + code(o.LegacyVariable)
		}
		if o.List != "" {
			variables += " (split at " + code(o.List) + ")"
		}
		fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", code(name), variables, code(o.Default), o.Help)
	}
	manual.CheckGenerated(t, "../../../../docs/reference/bulkhead.md", manual.Marker, manual.Commands(rootCommand(), settings)+table.String())
}

func TestEveryCommandHasAnExample(t *testing.T) { manual.CheckExamples(t, rootCommand) }

// listing is the reply to tools/list.
func listing(t *testing.T, a *agent) string {
	var out strings.Builder
	if err := a.server.ServeStream(t.Context(), "stdio", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSchemasMatchTheirSnapshot(t *testing.T) {
	var reply struct {
		Result struct{ Tools []json.RawMessage }
	}
	if err := json.Unmarshal([]byte(listing(t, agentWith(t, "--shell", "--tools=all"))), &reply); err != nil {
		t.Fatal(err)
	}
	var lines strings.Builder
	for _, tool := range reply.Result.Tools {
		fmt.Fprintf(&lines, "%s\n", tool)
	}
	manual.CheckGenerated(t, "testdata/tools.jsonl", "", lines.String())
}

func TestWhatAModelIsToldStaysSmall(t *testing.T) {
	var roots []string
	for range 20 {
		roots = append(roots, "--root", t.TempDir())
	}
	a := agentWith(t, append(roots, "--shell", "--memory-budget=1g")...)
	if size := len(listing(t, a)); size >= 16_000 {
		t.Errorf("the default tool list takes %d bytes", size)
	}
	if size := len(a.instructions()); size >= 2000 {
		t.Errorf("the instructions take %d bytes", size)
	}
	for _, tool := range a.tools() {
		if size := len(tool.Description); size == 0 || size >= 1000 {
			t.Errorf("the description of %s takes %d bytes", tool.Name, size)
		}
	}
}
