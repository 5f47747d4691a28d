package backend

import (
	"context"
	"slices"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// featuresLock names the lock for builds that cannot run at the same time. It
// has spaces, so it cannot be a workspace's name.
const featuresLock = "an image with features"

// createDevContainer has the reference CLI build and start a dev container.
func (b Docker) createDevContainer(ctx context.Context, p *workspace.Plan) (none workspace.Workspace, err error) {
	// The CLI identifies a container by its folder and file, and would return the existing one.
	for _, w := range p.Existing() {
		if dev, ok := w.Instance.(devContainer); ok && workspace.SameFile(dev.configPath(), p.File.Path) {
			return none, fault.New(clone.Exists, "%s already has the dev container %s", p.Folder, w.Name).
				Next("Use that one, or give the new one a clone of its own with --branch.")
		}
	}
	info, err := b.Engine.Info(ctx)
	if err != nil {
		return none, err
	}
	labels := []string{versionLabel + "=" + labelsVersion, kindLabel + "=" + devcontainerKind, nameLabel + "=" + p.Name}
	config, options := p.File, devcontainer.UpOptions{FolderOnly: p.Confined || p.Cloned(), SkipHooks: p.SkipHooks}
	if config.UsesCompose() {
		err = setComposeOptions(&options, p, labels)
	} else {
		config, err = withRunArgs(p, info, labels)
	}
	if err != nil {
		return none, err
	}
	if b.Devcontainer.NeedsExclusiveBuild(ctx, config) {
		unlock, err := b.Lock(ctx, featuresLock, p.Console)
		if err != nil {
			return none, err
		}
		defer unlock()
	}
	before, err := b.Engine.Containers(ctx)
	if err != nil {
		return none, err
	}
	// The CLI mounts the folder with --mount, which cannot ask for a label.
	if info.SELinux {
		p.Say("The engine uses SELinux. If the container cannot read its files, run: %s",
			contract.ShellLine([]string{"chcon", "-R", "-t", "container_file_t", p.Folder}))
	}
	p.Say("Building %s from %s", p.Name, config.Path)
	p.OnFailure(func(ctx context.Context) error { return b.removeLeftovers(ctx, p, before) })
	id, err := b.Devcontainer.Up(ctx, config, options, p.Progress)
	if err != nil {
		return none, err
	}
	return b.inspect(ctx, id)
}

func setComposeOptions(options *devcontainer.UpOptions, p *workspace.Plan, labels []string) error {
	if p.Network != "" {
		return fault.New(fault.InvalidArgument, "--network cannot be applied to a Compose project").
			Next("Set network_mode in its Compose file.")
	}
	if dir := p.File.WorkspaceFolder(); dir != "" {
		labels = append(labels, dirLabel+"="+dir)
	}
	// Compose ignores runArgs, so this is the only way to label its container.
	options.IDLabels = slices.Concat(labels, []string{devcontainer.FolderLabel + "=" + p.Folder, devcontainer.ConfigLabel + "=" + p.File.Path})
	// Two copies of one project would otherwise share their containers.
	if p.Cloned() || p.Name != workspace.NameForFolder(p.Folder) {
		options.Project = "bulkhead-" + p.Name
	}
	return nil
}

// withRunArgs returns a copy of the plan's file with its labels, limits and network
// in runArgs. Labels given that way leave ${devcontainerId} as VS Code computes it.
func withRunArgs(p *workspace.Plan, info docker.Info, labels []string) (*devcontainer.Config, error) {
	resources := docker.Resources(p.Resources)
	if resources.Memory == 0 && !p.File.LimitsMemory() {
		resources.Memory = defaultMemory(info, p.RequiredMemory, p.Console)
	}
	args := resources.RunArgs()
	for _, label := range append(labels, dirLabel+"=${containerWorkspaceFolder}") {
		args = append(args, "--label="+label)
	}
	if own := p.File.Network(); p.Network != "" && own == "" {
		args = append(args, "--network="+p.Network)
	} else if p.Network != "" && p.Network != own {
		return nil, fault.New(fault.InvalidArgument, "%s already names the network %q", p.File.Path, own).
			Next("Change its runArgs, or leave out --network.")
	}
	return p.File.WithRunArgs(args...)
}

// removeLeftovers removes the containers that a failed build made, and none that was there before it.
func (b Docker) removeLeftovers(ctx context.Context, p *workspace.Plan, before []docker.Container) error {
	now, err := b.Engine.Containers(ctx)
	if err != nil {
		return err
	}
	made := slices.DeleteFunc(now, func(c docker.Container) bool {
		ours := givenName(c) == p.Name || slices.ContainsFunc(p.File.ComposeFiles(), c.ComposedFrom)
		return !ours || slices.ContainsFunc(before, func(old docker.Container) bool { return old.ID == c.ID })
	})
	return removeContainers(ctx, b.Engine, made...)
}
