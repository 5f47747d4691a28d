package tools

import (
	"fmt"
	"strings"

	"bulkhead/internal/mcpserver"
)

// Reference describes in Markdown the tools that include accepts.
func Reference(tools []mcpserver.Tool, include func(mcpserver.Tool) bool) string {
	var page strings.Builder
	for _, tool := range tools {
		if !include(tool) {
			continue
		}
		fmt.Fprintf(&page, "\n### %s\n\n%s", tool.Name, tool.Description)
		if tool.Effect.Mutates() {
			page.WriteString(" Refused in `mcpPlan`.")
		}
		page.WriteString("\n")
		for i, arg := range tool.Arguments() {
			if i == 0 {
				page.WriteString("\n")
			}
			fmt.Fprintf(&page, "- `%s` (%s", arg.Name, arg.Type)
			if arg.Required {
				page.WriteString(", required")
			} else if arg.Default != "" {
				page.WriteString(", default `" + arg.Default + "`")
			}
			page.WriteString(")")
			if arg.Doc != "" {
				page.WriteString(": " + strings.ReplaceAll(arg.Doc, "*", `\*`))
			}
			page.WriteString("\n")
		}
	}
	return page.String()
}
