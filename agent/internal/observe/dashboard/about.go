package dashboard

import (
	"context"

	"bulkhead/agent/internal/observe/doctor"
	"bulkhead/internal/contract"
)

type aboutQuery struct {
	// MCP is the agent's URL as the browser sees it, through any forwarded port.
	MCP string `json:"mcp"`
}

// about holds the facts that do not change while the agent runs.
type about struct {
	Version     string             `json:"version"`
	Roots       []string           `json:"roots"`
	Shell       bool               `json:"shell"`
	ReadOnly    bool               `json:"readOnly"`
	Protections []doctor.Check     `json:"protections"`
	Snippets    []contract.Snippet `json:"snippets"`
}

func (d *Dashboard) about(ctx context.Context, query aboutQuery) (about, error) {
	a := about{
		Version: contract.Version, Roots: d.options.Roots.Dirs(), Shell: d.options.Shell, ReadOnly: d.options.ReadOnly,
		Protections: d.protections(ctx),
	}
	for _, client := range contract.Clients() {
		to := contract.Connection{Name: "bulkhead", URL: query.MCP}
		if query.MCP == "" {
			to.Command = []string{"bulkhead", "connect"}
		}
		snippet, err := client.Snippet(to.WithTools(contract.CodingTools))
		if err != nil { // This client cannot use a URL, and the error says what to do.
			snippet = contract.Snippet{Client: client, Where: err.Error()}
		}
		a.Snippets = append(a.Snippets, snippet)
	}
	return a, nil
}
