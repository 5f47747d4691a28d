package tools

import (
	"bulkhead/internal/contract"
	"bulkhead/internal/mcpserver"
)

// ServerSettings are the settings that the status resource reports.
type ServerSettings struct {
	Roots           []string
	Mode            *mcpserver.Switch
	Shell           bool
	MaxFileSize     int64
	Extensions      []string // An empty list allows all extensions.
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

// extensions encodes as a list or, if it is empty, as the string "all", which is how devout's
// configuration has it.
type extensions []string

func (e extensions) MarshalJSON() ([]byte, error) {
	if len(e) == 0 {
		return []byte(`"all"`), nil
	}
	list, err := mcpserver.JSON([]string(e))
	return []byte(list.Text), err
}

// Resources declares the MCP resources "status" and "help", each under both bulkhead:// and
// devout://.
func Resources(settings ServerSettings, tools []mcpserver.Tool) []mcpserver.Resource {
	status := func() (string, error) {
		s := statusResource{Status: "running", BaseDir: settings.Roots[0], Version: contract.Version, Roots: settings.Roots, Mode: settings.Mode.Mode(), Shell: settings.Shell}
		s.Config.MaxFileSize, s.Config.Extensions, s.Config.RecursiveDelete = settings.MaxFileSize, settings.Extensions, settings.RecursiveDelete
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
