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
				page.WriteString("\n| Argument | Type | Default | Meaning |\n|---|---|---|---|\n")
			}
			fallback := ""
			if arg.Required {
				fallback = "required"
			} else if arg.Default != "" {
				fallback = "`" + arg.Default + "`"
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", arg.Name, arg.Type, fallback, strings.NewReplacer("|", `\|`, "*", `\*`).Replace(arg.Doc))
		}
	}
	return page.String()
}
