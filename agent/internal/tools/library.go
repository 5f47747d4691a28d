package tools

import (
	"fmt"
	"strings"

	"bulkhead/agent/contract"
	"bulkhead/agent/mcpserver"
)

// Setup is what the status resource tells of the server.
type Setup struct {
	Roots           []string
	Mode            *mcpserver.Switch
	Shell           bool
	MaxFileSize     int64
	Extensions      []string // none stands for all
	RecursiveDelete bool
}

type statusResource struct {
	Status  string `json:"status"`
	BaseDir string `json:"base_dir"`
	Config  struct {
		MaxFileSize     int64      `json:"max_file_size"`
		Extensions      extensions `json:"allowed_extensions"`
		RecursiveDelete bool       `json:"enable_recursive_delete"`
		Operations      []string   `json:"allowed_operations"`
	} `json:"config"`
	Version string         `json:"version"`
	Roots   []string       `json:"roots"`
	Mode    mcpserver.Mode `json:"mode"`
	Shell   bool           `json:"shell"`
}

// extensions is a list, or the word "all", as in devout's configuration.
type extensions []string

func (e extensions) MarshalJSON() ([]byte, error) {
	if len(e) == 0 {
		return []byte(`"all"`), nil
	}
	list, err := mcpserver.JSON([]string(e))
	return []byte(list.Text), err
}

// Library declares the status and help resources, under our scheme and devout's.
func Library(setup Setup, tools []mcpserver.Tool) []mcpserver.Resource {
	status := func() (string, error) {
		s := statusResource{Status: "running", BaseDir: setup.Roots[0], Version: contract.Version, Roots: setup.Roots, Mode: setup.Mode.Mode(), Shell: setup.Shell}
		s.Config.MaxFileSize, s.Config.Extensions, s.Config.RecursiveDelete = setup.MaxFileSize, setup.Extensions, setup.RecursiveDelete
		for _, tool := range tools {
			if tool.Withheld == nil {
				s.Config.Operations = append(s.Config.Operations, tool.Name)
			}
		}
		reply, err := mcpserver.JSON(s)
		return reply.Text, err
	}
	help := func() (string, error) { return "# Bulkhead's tools\n" + Reference(tools, mcpserver.Tool.Listed), nil }

	var resources []mcpserver.Resource
	for _, scheme := range []string{"bulkhead", "devout"} {
		resources = append(resources,
			mcpserver.Resource{URI: scheme + "://status", Name: scheme + " status", Description: "The server's roots, mode and limits", MIME: "application/json", Read: status},
			mcpserver.Resource{URI: scheme + "://help", Name: scheme + " help", Description: "The listed tools and their arguments", MIME: "text/markdown", Read: help},
		)
	}
	return resources
}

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
