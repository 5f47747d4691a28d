package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"
)

// Resource is a text that clients can read by URI.
type Resource struct {
	URI, Name, Description, MIME string
	Read                         func() (string, error)
}

func (r Resource) listing() mcp.Resource {
	return mcp.NewResource(r.URI, r.Name, mcp.WithResourceDescription(r.Description), mcp.WithMIMEType(r.MIME))
}

func (r Resource) serve(context.Context, mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
	text, err := r.Read()
	if err != nil {
		return nil, err
	}
	return []mcp.ResourceContents{mcp.TextResourceContents{URI: r.URI, MIMEType: r.MIME, Text: text}}, nil
}
