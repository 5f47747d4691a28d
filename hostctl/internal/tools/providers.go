package tools

import (
	"context"
	"io"

	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/mcpserver"
)

// Providers lists and installs DevPod's providers.
type Providers interface {
	Providers(ctx context.Context) ([]devpod.Provider, error)
	AddProvider(ctx context.Context, source string, options devpod.Options, progress io.Writer) error
}

type addProviderArgs struct {
	Name    string         `json:"name" doc:"One of DevPod's own providers, such as docker, kubernetes or ssh"`
	Options devpod.Options `json:"options,omitempty" doc:"The provider's options, by name"`
}

func (s *Service) providerTools() []mcpserver.Tool {
	list := mcpserver.Declare(mcpserver.Spec{
		Name:        "devpod_listProviders",
		Description: "List the providers that workspaces can run on, with the names of their options.",
	}, func(ctx context.Context, _ *mcpserver.Call, _ struct{}) (mcpserver.Reply, error) {
		providers, err := s.Providers.Providers(ctx)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		return mcpserver.JSON(struct {
			Providers []devpod.Provider `json:"providers"`
		}{providers})
	})

	add := mcpserver.Declare(mcpserver.Spec{
		Name: "devpod_addProvider", Effect: mcpserver.Adds, OpenWorld: true,
		Description: "Add one of DevPod's own providers, and make it the default.",
	}, func(ctx context.Context, call *mcpserver.Call, args addProviderArgs) (mcpserver.Reply, error) {
		return runWithProgress(call, args.Name, func(console workspace.Console) (string, error) {
			if err := devpod.CheckForClient(args.Name, args.Options); err != nil {
				return "", err
			}
			return "The provider was added.", s.Providers.AddProvider(ctx, args.Name, args.Options, console.Progress)
		})
	})
	return []mcpserver.Tool{list, add}
}
