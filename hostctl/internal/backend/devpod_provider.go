package backend

import (
	"context"
	"io"
	"slices"

	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/workspace"
)

// ensureProvider returns the provider of this name, or DevPod's default for "". A new DevPod has no
// providers, so the two that are built into it are added when they are meant.
func (b DevPod) ensureProvider(ctx context.Context, name string, progress io.Writer) (devpod.Provider, error) {
	// Several creations at once would each try to add it.
	unlock, err := b.Lock(ctx, "devpod.providers", workspace.Console{Progress: io.Discard})
	if err != nil {
		return devpod.Provider{}, err
	}
	defer unlock()
	installed, err := b.CLI.Providers(ctx)
	if found := providerNamed(installed, name); err != nil || found.Name != "" {
		return found, err
	}
	// A provider that is added becomes the default, and a cluster must not become that unasked.
	usual := providerNamed(installed, "").Name
	if len(installed) == 0 && slices.Contains([]string{"", devpod.DockerProvider, devpod.KubernetesProvider}, name) {
		usual, err = devpod.DockerProvider, b.CLI.AddProvider(ctx, devpod.DockerProvider, nil, progress)
	}
	if err != nil || name != devpod.KubernetesProvider {
		return devpod.Provider{}, err
	}
	if err = b.CLI.AddProvider(ctx, name, nil, progress); err == nil && usual != "" {
		err = b.CLI.UseProvider(ctx, usual)
	}
	if err == nil {
		installed, err = b.CLI.Providers(ctx)
	}
	return providerNamed(installed, name), err
}

// providerNamed returns the provider of this name, or the default for "", or else the zero value.
func providerNamed(providers []devpod.Provider, name string) devpod.Provider {
	for _, provider := range providers {
		if provider.Name == name || (name == "" && provider.Default) {
			return provider
		}
	}
	return devpod.Provider{}
}

// Providers lists where workspaces can run. Without DevPod, that is only the engine.
func (b DevPod) Providers(ctx context.Context) ([]devpod.Provider, error) {
	if b.CLI == nil {
		return []devpod.Provider{{Name: devpod.DockerProvider, Description: "The Docker engine, without DevPod", Default: true, Options: []string{}}}, nil
	}
	return b.CLI.Providers(ctx)
}

// AddProvider installs a DevPod provider.
func (b DevPod) AddProvider(ctx context.Context, source string, options devpod.Options, progress io.Writer) error {
	if b.CLI == nil {
		return devpod.Missing()
	}
	return b.CLI.AddProvider(ctx, source, options, progress)
}
