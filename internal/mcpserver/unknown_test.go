package mcpserver_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

func TestAnUnknownNameIsAnsweredWithTheToolThatWasMeant(t *testing.T) {
	var tools []mcpserver.Tool
	for name := range strings.FieldsSeq("edit_file write_file read_multiple_files read git_log git_status search_files search_content shell_exec") {
		tool := mcpserver.Declare(mcpserver.Spec{Name: name}, func(context.Context, *mcpserver.Call, struct{}) (mcpserver.Reply, error) {
			return mcpserver.Reply{}, nil
		})
		if tool.Unlisted = name == "read"; name == "shell_exec" {
			tool.Withheld = fault.New("TOOL_DISABLED", "shell_exec is off").Next("Pass --shell.")
		}
		tools = append(tools, tool)
	}
	server := mcpserver.New(mcpserver.Options{ToolSet: mcpserver.ToolSet{Tools: tools}})
	for name, want := range map[string]string{
		"read_file":                 "The nearest is read_multiple_files; tools/list",
		"Read":                      "The nearest is read_multiple_files;",
		"git_stauts":                "The nearest is git_status;",
		"mcp__bulkhead__write_file": "The nearest is write_file;",
		"searchContent":             "The nearest is search_content;",
		"shell":                     "The nearest is shell_exec, but shell_exec is off. Pass --shell.",
		"deploy":                    `"deploy". Use one of this server's tools: tools/list`,
		"":                          `"". Use one of`,
	} {
		reply, _ := server.Call(t.Context(), mcpserver.Request{Tool: name})
		contains(t, reply.Text, "UNKNOWN_TOOL: ", want)
	}
}

func TestAnUnknownNameIsAProtocolErrorInEveryRevision(t *testing.T) {
	p := newFixture(mcpserver.Options{}).stream(t)
	for id, params := range []string{`{"name":"mutated"}`, `{"name":"mutated",` + statelessMeta + "}"} {
		p.send(request(id, "tools/call", params))
		p.expect(fmt.Sprintf(`"id":%d,"error":{"code":-32602,"message":"UNKNOWN_TOOL: `, id), "The nearest is mutate;")
	}
}
