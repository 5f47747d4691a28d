package workspace

import (
	"context"
	"errors"
	"slices"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/network"
	"bulkhead/hostctl/internal/trust"
)

// planAllowlist decides whether a new workspace gets an allowlist. One whose container
// has gone without a deletion still has its own, whatever the request says.
//
// The allowlist exists before the container does, so no hostctl connects a client until the network is cut.
func (h *Host) planAllowlist(ctx context.Context, p *Plan, source clone.Source) error {
	list := h.Networks.For(p.Name, p.Folder)
	rebuilt := list.Policy().Exists() && !p.FreshClone
	defaults := p.Access.Defaults && (p.File == nil || p.File.Network() != "none")
	if !rebuilt && !defaults && !p.Access.explicit() {
		return list.Remove()
	}
	if err := (Workspace{Name: p.Name, Details: Details{Allowlist: &list}}).checkAccess(p.Request); err != nil {
		return err
	}
	if info := p.backend.Info(); !info.Isolates {
		return CannotIsolate(info.Title+" can replace the container, and lends your logins to it", "Use the Docker backend, with the devcontainer CLI")
	}
	p.Isolate, p.Agent.ProxyFor = true, p.Name
	if rebuilt || !defaults {
		p.Access.Optional = nil
	} else {
		p.Access.Optional = slices.Concat(network.EcosystemsOf(p.Folder), p.Access.Optional, []string{network.Origin})
	}
	project, err := h.checkProject(ctx, p, source)
	if err != nil || rebuilt {
		return err
	}
	p.OnFailure(func(context.Context) error { return list.Remove() })
	if !network.IsWebURL(project.Remote) {
		project.Remote = ""
	}
	return errors.Join(list.Remove(), list.Policy().Create(network.Policy{Remote: project.Remote}))
}

// checkProject describes the project as it was before any model had worked in its folder under an allowlist.
// If one has, the hooks wait until the network is cut, since any file that they run may have changed.
// A build needs the network, so a changed one needs the user's trust.
func (h *Host) checkProject(ctx context.Context, p *Plan, source clone.Source) (network.Project, error) {
	now := network.Project{Remote: h.Clones.Remote(ctx, source)}
	if p.File != nil {
		now.Build = p.File.BuildDigest(ctx)
	}
	p.project = now
	earlier := h.Networks.Project(source.Folder)
	if source.Folder == "" || !earlier.Exists() {
		if p.File != nil {
			p.Say("The build and the hooks run with the network open. It is cut when they have finished.")
		}
		return now, nil
	}
	before, err := earlier.Load()
	if err != nil {
		return before, err
	}
	if p.project = before; before.Remote != now.Remote {
		p.Say("The remote origin has changed since a model worked in this folder, so the rule origin still means %q. To accept the change, remove %s.", before.Remote, earlier.Path)
	}
	if p.File == nil {
		return before, nil
	}
	if before.Build != now.Build {
		finding := trust.Finding{Setting: "build", Value: "has changed since a model worked here under an allowlist, and runs with the network open (contents " + now.Build + ")"}
		if err := h.Trust.Require("build of "+source.Folder, p.File.Path, []trust.Finding{finding}, p.Ask); err != nil {
			return before, err
		}
	}
	p.SkipHooks = true
	p.Say("The build runs with the network open. A model has worked in this folder, so the hooks run after it is cut.")
	return before, nil
}

// restrict cuts a new workspace's network, and gives it its rules.
func (h *Host) restrict(ctx context.Context, w Workspace, p *Plan) (Workspace, error) {
	w, err := h.isolate(ctx, w, p.Console)
	if err != nil {
		return w, err
	}
	if err := h.grant(ctx, w, p.Access, p.Console); err != nil {
		return w, err
	}
	return w, h.Networks.Project(p.Folder).Create(p.project)
}
