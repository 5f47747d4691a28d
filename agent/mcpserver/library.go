package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/mark3labs/mcp-go/mcp"
)

// Resource is a text that clients can read by URI.
type Resource struct {
	URI, Name, Description, MIME string
	Read                         func() (string, error)
}

// Prompt is a message template that clients can offer to their users.
type Prompt struct {
	name, description string
	params            *shape
	render            func(args json.RawMessage) (string, error)
}

// DeclarePrompt makes a prompt whose arguments are the struct A, tagged as for Declare.
func DeclarePrompt[A any](name, description string, render func(A) string) Prompt {
	params := shapeOf(reflect.TypeFor[A]())
	return Prompt{name: name, description: description, params: params, render: func(raw json.RawMessage) (string, error) {
		var args A
		if err := params.decodeArguments(raw, reflect.ValueOf(&args).Elem()); err != nil {
			return "", err
		}
		return render(args), nil
	}}
}

func (s *Server) addResources() {
	for _, r := range s.options.Resources {
		entry := mcp.NewResource(r.URI, r.Name, mcp.WithResourceDescription(r.Description), mcp.WithMIMEType(r.MIME))
		s.mcp.AddResource(entry, func(context.Context, mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
			text, err := r.Read()
			if err != nil {
				return nil, err
			}
			return []mcp.ResourceContents{mcp.TextResourceContents{URI: r.URI, MIMEType: r.MIME, Text: text}}, nil
		})
	}
}

func (s *Server) addPrompts() {
	for _, p := range s.options.Prompts {
		entry := mcp.Prompt{Name: p.name, Description: p.description}
		for _, f := range p.params.fields {
			entry.Arguments = append(entry.Arguments, mcp.PromptArgument{Name: f.name, Description: f.doc, Required: f.required})
		}
		s.mcp.AddPrompt(entry, func(_ context.Context, req mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			args, _ := json.Marshal(req.Params.Arguments) // strings always encode
			text, err := p.render(args)
			if err != nil {
				return nil, fmt.Errorf("%w: %w", mcp.ErrInvalidParams, err)
			}
			return mcp.NewGetPromptResult(p.description, []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(text))}), nil
		})
	}
}
