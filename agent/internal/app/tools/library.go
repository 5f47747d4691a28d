package tools

import (
	"bulkhead/internal/contract"
	"bulkhead/internal/mcpserver"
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
