package mcpserver

import (
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// Prompt is a message template that clients can offer to their users.
type Prompt struct {
	name, description string
	params            *param
	render            func(args json.RawMessage) (string, error)
}

// DeclarePrompt makes a prompt whose arguments are the struct A, tagged as for Declare.
func DeclarePrompt[A any](name, description string, render func(A) string) Prompt {
	params := paramsOf[A]()
	return Prompt{name: name, description: description, params: params, render: func(raw json.RawMessage) (string, error) {
		args, err := decodeArguments[A](params, raw, nil)
		if err != nil {
			return "", err
		}
		return render(args), nil
	}}
}

func (p Prompt) listing() mcp.Prompt {
	entry := mcp.Prompt{Name: p.name, Description: p.description}
	for _, f := range p.params.fields {
		entry.Arguments = append(entry.Arguments, mcp.PromptArgument{Name: f.name, Description: f.Description, Required: f.required})
	}
	return entry
}

func (p Prompt) serve(_ context.Context, req mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	args, _ := json.Marshal(req.Params.Arguments) // Strings always encode.
	text, err := p.render(args)
	if err != nil {
		return nil, server.NewHandlerError(invalidParams(err.Error()))
	}
	return mcp.NewGetPromptResult(p.description, []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(text))}), nil
}
