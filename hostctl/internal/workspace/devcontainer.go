package workspace

import (
	"context"
	"path/filepath"
	"slices"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/docker"
)

// build has the reference CLI make a dev container.
func (b dockerBackend) build(ctx context.Context, p *plan) (Workspace, error) {
	// The CLI knows a container by its folder and file, and would hand back that one.
	if twins := p.before.where(func(w Workspace) bool {
		return w.kind == devcontainerKind && sameFolder(w.configPath(), p.config.Path)
	}); len(twins) > 0 {
		return Workspace{}, fault.New(clone.Exists, "%s already has the dev container %s", p.folder, twins[0].Name).
			Next("Use that one, or give the new one a clone of its own with --branch.")
	}
	config, launch, err := b.launch(ctx, p)
	if err != nil {
		return Workspace{}, err
	}
	if b.Devcontainer.BuildsAlone(ctx, config) {
		unlock, err := b.lock(ctx, featuresLock, p.Console)
		if err != nil {
			return Workspace{}, err
		}
		defer unlock()
	}
	// The CLI mounts the folder with --mount, which cannot ask for a label.
	if info, err := b.Docker.Info(ctx); err == nil && info.SELinux {
		p.say("The engine uses SELinux. If the container cannot read its files, run: %s",
			contract.ShellLine([]string{"chcon", "-R", "-t", "container_file_t", p.folder}))
	}
	p.say("Building %s from %s", p.Name, p.config.Path)
	p.undo = append(p.undo, func(ctx context.Context) error { return b.sweep(ctx, p) })
	id, err := b.Devcontainer.Up(ctx, config, launch, p.Progress)
	if err != nil {
		return Workspace{}, err
	}
	return b.openContainer(ctx, id)
}

// launch adds the plan's name, limits and network to a copy of the configuration.
func (b dockerBackend) launch(ctx context.Context, p *plan) (*devcontainer.Config, devcontainer.Launch, error) {
	labels := []string{versionLabel + "=" + labelsVersion, kindLabel + "=" + string(devcontainerKind), nameLabel + "=" + p.Name}
	launch := devcontainer.Launch{FolderOnly: p.Confined || p.origin != nil}
	if p.config.UsesCompose() {
		if p.Network != "" {
			return nil, launch, fault.New(fault.InvalidArgument, "--network cannot be applied to a Compose project").
				Next("Set network_mode in its Compose file.")
		}
		if dir := p.config.WorkspaceFolder(); dir != "" {
			labels = append(labels, dirLabel+"="+dir)
		}
		// Compose ignores runArgs, so this is the only way to label its container.
		launch.IDLabels = append(labels, devcontainer.FolderLabel+"="+p.config.Folder, devcontainer.ConfigLabel+"="+p.config.Path)
		// Two copies of one project would otherwise share their containers.
		if p.origin != nil || p.Name != slug(filepath.Base(p.folder)) {
			launch.Project = "bulkhead-" + p.Name
		}
		return p.config, launch, nil
	}

	resources := p.Resources
	if resources.Memory == 0 && !p.config.LimitsMemory() {
		info, err := b.Docker.Info(ctx)
		if err != nil {
			return nil, launch, err
		}
		resources.Memory = p.defaultMemory(info)
	}
	args := resources.RunArgs()
	for _, label := range append(labels, dirLabel+"=${containerWorkspaceFolder}") {
		args = append(args, "--label="+label)
	}
	if own := p.config.Network(); p.Network != "" && own == "" {
		args = append(args, "--network="+p.Network)
	} else if p.Network != "" && p.Network != own {
		return nil, launch, fault.New(fault.InvalidArgument, "%s already names the network %q", p.config.Path, own).
			Next("Change its runArgs, or leave out --network.")
	}
	config, err := p.config.WithRunArgs(args...)
	return config, launch, err
}

// sweep removes the containers that a failed build left, and none that was there before.
func (b dockerBackend) sweep(ctx context.Context, p *plan) error {
	now, err := b.Docker.Containers(ctx)
	if err != nil {
		return err
	}
	return b.discard(ctx, slices.DeleteFunc(now, func(c docker.Container) bool {
		ours := givenName(c) == p.Name || slices.ContainsFunc(p.config.ComposeFiles(), c.ComposedFrom)
		return !ours || slices.ContainsFunc(p.before.containers, func(old docker.Container) bool { return old.ID == c.ID })
	}))
}

// startWithHooks lets the CLI read the project's file again, which the agent may have changed.
func (b dockerBackend) startWithHooks(ctx context.Context, w Workspace, console Console) error {
	config, err := devcontainer.Load(w.Folder, w.configPath())
	if err != nil {
		return err
	}
	if err := b.vet(ctx, config, w.origin, console); err != nil {
		return err
	}
	// The CLI works out anew where to run the hooks, and must assume the mount that is there.
	_, below := mountOf(w.Folder, w.local.Mounts)
	launch := devcontainer.Launch{Existing: true, Project: w.local.Project(), FolderOnly: below == ""}
	// The CLI would look for this machine's spelling of the folder, which VS Code's label may not have.
	if labels := w.local.Labels; labels[devcontainer.FolderLabel] != w.Folder {
		for _, name := range []string{devcontainer.FolderLabel, devcontainer.ConfigLabel} {
			launch.IDLabels = append(launch.IDLabels, name+"="+labels[name])
		}
	}
	_, err = b.Devcontainer.Up(ctx, config, launch, console.Progress)
	return err
}
