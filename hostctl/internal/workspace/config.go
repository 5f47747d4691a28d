package workspace

import (
	"context"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
)

// readConfig finds the project's devcontainer.json, picks who builds it, and
// makes sure that it may be built.
func (h *Host) readConfig(ctx context.Context, p *plan) error {
	// With an image, Docker ignores the file. DevPod reads it regardless.
	if p.Image != "" && p.Backend != DevPod {
		return nil
	}
	var err error
	if p.config, err = loadConfig(p.folder, p.Config); p.config == nil {
		return err
	}
	if p.Backend != DevPod && h.Devcontainer == nil {
		if p.Backend == Docker || h.DevPod == nil {
			return devcontainer.Missing(p.config.Path)
		}
		p.Backend = DevPod
		if err := h.reachable(p); err != nil {
			return err
		}
	}
	if err := h.vet(ctx, p.config, p.origin, p.Console); err != nil {
		return err
	}
	p.requiredMemory = p.config.RequiredMemory()
	supplied, err := p.config.SupplyBinaries(h.Bundle.Feature())
	if supplied {
		p.say("Copied the agent's binaries into the project's copy of the feature, where git ignores them")
	}
	return err
}

// loadConfig returns nil for a folder that has no configuration.
func loadConfig(folder, chosen string) (*devcontainer.Config, error) {
	path, err := devcontainer.Find(folder, chosen)
	if path == "" {
		return nil, err
	}
	return devcontainer.Load(folder, path)
}

// project is what a person's trust is filed under.
func project(folder string, origin *clone.Origin) string {
	if origin != nil {
		return origin.URL + "#" + origin.Branch
	}
	return folder
}

// vet returns nil if a configuration is harmless to the host, or trusted.
func (h *Host) vet(ctx context.Context, config *devcontainer.Config, origin *clone.Origin, console Console) error {
	findings, err := config.Risks(ctx, h.Devcontainer)
	if err != nil {
		return err
	}
	return h.Trust.Require(project(config.Folder, origin), config.Path, findings, console.Ask)
}
