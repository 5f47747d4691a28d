package workspace

import (
	"context"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
)

// readConfig loads the project's devcontainer.json into the plan, and checks
// that it is trusted. If the default backend cannot build from the file, it
// moves the plan to one that can.
func (h *Host) readConfig(ctx context.Context, p *Plan) error {
	info := p.backend.Info()
	if p.Image != "" && !info.AlwaysReadsConfig {
		return nil
	}
	var err error
	if p.File, err = devcontainer.FindAndLoad(p.Folder, p.Config); p.File == nil {
		return err
	}
	if !info.BuildsConfigs {
		p.backend = h.firstBackend(func(other BackendInfo) bool { return other.BuildsConfigs })
		if p.backend == nil || p.Backend != "" {
			return devcontainer.Missing(p.File.Path)
		}
		if err := p.before.errorOf(p.backend); err != nil {
			return err
		}
	}
	if err := h.requireTrust(ctx, p.File, p.origin, p.Console); err != nil {
		return err
	}
	p.RequiredMemory = p.File.RequiredMemory()
	supplied, err := p.File.SupplyBinaries(h.Bundle.Feature())
	if supplied {
		p.Say("Copied the agent's binaries into the project's copy of the feature, where git ignores them")
	}
	return err
}

// RequireTrust returns nil if a workspace's devcontainer.json cannot affect the
// host, or if a person has accepted the settings that can. A backend calls it
// before any start that reads the file again, since the agent may have changed it.
func (s Shared) RequireTrust(ctx context.Context, w Workspace, config *devcontainer.Config, console Console) error {
	return s.requireTrust(ctx, config, w.origin, console)
}

func (s Shared) requireTrust(ctx context.Context, config *devcontainer.Config, origin *clone.Origin, console Console) error {
	findings, err := config.Risks(ctx, s.Devcontainer)
	if err != nil {
		return err
	}
	return s.Trust.Require(projectKey(config.Folder, origin), config.Path, findings, console.Ask)
}

// projectKey identifies a project: a clone by its origin and branch, and any other folder by its path.
func projectKey(folder string, origin *clone.Origin) string {
	if origin != nil {
		return origin.URL + "#" + origin.Branch
	}
	return folder
}
