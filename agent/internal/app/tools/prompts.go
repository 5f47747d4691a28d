package tools

import (
	"fmt"

	"bulkhead/internal/mcpserver"
)

type projectArgs struct {
	Name string `json:"project_name" doc:"The project's directory"`
	Type string `json:"project_type,omitempty" default:"library" enum:"erlang,web,api,library" doc:"erlang, web, api or library (the default)"`
}

func (p projectArgs) request() string {
	layouts := map[string]string{
		"erlang":  "src, include, test, priv, rebar.config",
		"web":     "src, static, templates, config, tests",
		"api":     "src, tests, docs, config, schemas",
		"library": "src, tests, docs, examples, benchmarks",
	}
	return fmt.Sprintf("Create a project structure for '%s' (%s project). It should have: %s. Make its directories and files with this server's tools.",
		p.Name, p.Type, layouts[p.Type])
}

// Prompts declares the prompts that start a project.
func Prompts() []mcpserver.Prompt {
	return []mcpserver.Prompt{
		mcpserver.DeclarePrompt("create_project", "Lay out a new project", projectArgs.request),
		mcpserver.DeclarePrompt("create_project_with_git", "Lay out a new project and commit it", func(p projectArgs) string {
			return p.request() + " Then stage the files and make a first commit with the git tools."
		}),
	}
}
