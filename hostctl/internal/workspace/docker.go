package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
)

// dockerBackend keeps workspaces on the engine: plain images through its API,
// and dev containers through the reference CLI.
type dockerBackend struct{ *Host }

func (b dockerBackend) create(ctx context.Context, p *plan) (Workspace, error) {
	if err := checkEditor(Docker, p.IDE); err != nil {
		return Workspace{}, err
	}
	if p.config != nil {
		return b.build(ctx, p)
	}
	image := p.image()
	if err := b.fetch(ctx, image, p); err != nil {
		return Workspace{}, err
	}
	info, err := b.Docker.Info(ctx)
	if err != nil {
		return Workspace{}, err
	}
	uid, gid, err := owner(p.folder)
	if err != nil {
		return Workspace{}, err
	} else if info.Rootless {
		uid, gid = 0, 0
	}

	p.say("Creating %s from %s", p.Name, image)
	spec := docker.Spec{
		Name: "bulkhead-" + p.Name, Hostname: p.Name, Image: image, Network: p.Network,
		User: fmt.Sprintf("%d:%d", uid, gid), Folder: p.folder, Dir: "/workspaces/" + p.Name,
		Command:   []string{contract.Binary, "start", "--hold"},
		Resources: docker.Resources{Memory: cmp.Or(p.Resources.Memory, defaultMemory(info)), CPUs: p.Resources.CPUs},
		Labels:    map[string]string{versionLabel: labelsVersion, kindLabel: string(plainKind), nameLabel: p.Name, folderLabel: p.folder},
	}
	id, err := b.Docker.Create(ctx, spec)
	if err != nil {
		return Workspace{}, err
	}
	p.undo = append(p.undo, func(ctx context.Context) error { return b.Docker.Remove(ctx, docker.Container{ID: id}) })
	w, err := b.openContainer(ctx, id)
	if err != nil {
		return w, err
	}

	var account []guest.File
	if uid != 0 {
		passwd, err := docker.Route{Engine: b.Docker, ID: id}.ReadFile(ctx, "/etc/passwd")
		if err != nil && fault.CodeOf(err) != fault.NotFound {
			return w, err
		}
		account = guest.Account(passwd, uid, gid)
	}
	if err := w.guest.Install(ctx, b.Bundle, p.Agent, account...); err != nil {
		return w, err
	}
	p.agentInstalled, w.State = true, Running
	return w, b.Docker.Start(ctx, w.local.Container)
}

func (b dockerBackend) fetch(ctx context.Context, image string, p *plan) error {
	if has, err := b.Docker.HasImage(ctx, image); has || err != nil {
		return err
	}
	if p.NeverPull {
		return fault.New(fault.NotFound, "the engine does not have the image %s, and pulling is off", image).
			Next("Pull or build it, or name another with --image.")
	}
	p.say("Pulling %s", image)
	return b.Docker.Pull(ctx, image, p.Progress)
}

func (b dockerBackend) openContainer(ctx context.Context, id string) (Workspace, error) {
	c, err := b.Docker.Inspect(ctx, id)
	if err != nil {
		return Workspace{}, err
	}
	w, _ := b.fromContainer(c.Container) // We have just labelled it.
	return b.open(ctx, w)
}

// build has the reference CLI make a dev container.
func (b dockerBackend) build(ctx context.Context, p *plan) (Workspace, error) {
	// The CLI knows a container by its folder and file, and would hand back that one.
	if twins := p.before.where(func(w Workspace) bool {
		return w.kind == devcontainerKind && sameFolder(w.local.Labels[devcontainer.ConfigLabel], p.config.Path)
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
	p.say("Building %s from %s", p.Name, p.config.Path)
	p.undo = append(p.undo, func(ctx context.Context) error { return b.sweep(ctx, p) })
	built, err := b.Devcontainer.Up(ctx, config, launch, p.Progress)
	if err != nil {
		return Workspace{}, err
	}
	w, err := b.openContainer(ctx, built.ContainerID)
	w.Dir = cmp.Or(built.RemoteWorkspaceFolder, w.Dir)
	w.guest.Dir = w.Dir
	return w, err
}

// launch adds the plan's name, limits and network to a copy of the configuration.
func (b dockerBackend) launch(ctx context.Context, p *plan) (*devcontainer.Config, devcontainer.Launch, error) {
	labels := []string{versionLabel + "=" + labelsVersion, kindLabel + "=" + string(devcontainerKind), nameLabel + "=" + p.Name}
	launch := devcontainer.Launch{FolderOnly: p.Confined}
	if p.config.UsesCompose() {
		if p.Network != "" {
			return nil, launch, fault.New(fault.InvalidArgument, "--network cannot be applied to a Compose project").
				Next("Set network_mode in its Compose file.")
		}
		// Two copies of one project would otherwise share their containers.
		if launch.Labels = labels; p.origin != nil || p.Name != slug(filepath.Base(p.folder)) {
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
		resources.Memory = defaultMemory(info)
	}
	args := resources.RunArgs()
	for _, label := range labels {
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

// discard removes containers, with the agent's state and Compose's networks.
// Other named volumes hold the user's data, and stay.
func (b dockerBackend) discard(ctx context.Context, containers []docker.Container) error {
	var failures []error
	for _, c := range containers {
		failures = append(failures, b.Docker.Remove(ctx, c))
	}
	for _, c := range containers {
		failures = append(failures, b.removeState(ctx, c))
	}
	if len(containers) > 0 && containers[0].Project() != "" {
		failures = append(failures, b.Docker.RemoveNetworks(ctx, containers[0].Project()))
	}
	return errors.Join(failures...)
}

// removeState removes the volume that the feature gave a container that has gone.
func (h *Host) removeState(ctx context.Context, c docker.Container) error {
	for _, mount := range c.Mounts {
		if mount.Target == contract.StateVolume && strings.Contains(mount.Volume, "bulkhead-") {
			return h.Docker.RemoveVolume(ctx, mount.Volume)
		}
	}
	return nil
}

func (b dockerBackend) start(ctx context.Context, w Workspace, _ string, console Console) error {
	labels := w.local.Labels
	if w.kind == devcontainerKind && w.local.State != "paused" && devcontainer.ReadMetadata(labels[devcontainer.MetadataLabel], nil).HasStartHook {
		if b.Devcontainer != nil {
			return b.startWithHooks(ctx, w, console)
		}
		console.say("Its postStartCommand will not run: that needs the devcontainer CLI.")
	}
	services, err := b.services(ctx, w)
	for i := 0; err == nil && i < len(services); i++ {
		err = b.Docker.Start(ctx, services[i])
	}
	return err
}

// startWithHooks lets the CLI read the project's file again, which the agent may have changed.
func (b dockerBackend) startWithHooks(ctx context.Context, w Workspace, console Console) error {
	config, err := devcontainer.Load(w.Folder, w.local.Labels[devcontainer.ConfigLabel])
	if err != nil {
		return err
	}
	if err := b.vet(ctx, config, w.origin, console); err != nil {
		return err
	}
	_, err = b.Devcontainer.Up(ctx, config, devcontainer.Launch{Existing: true, Project: w.local.Project()}, console.Progress)
	return err
}

// services returns the containers that start and stop with a workspace, its own last.
func (b dockerBackend) services(ctx context.Context, w Workspace) ([]docker.Container, error) {
	if w.kind != devcontainerKind {
		return []docker.Container{w.local.Container}, nil
	}
	return b.Docker.WithServices(ctx, w.local.Container)
}

// ownServices is services, unless another workspace in the same project needs them too.
func (b dockerBackend) ownServices(ctx context.Context, w Workspace) ([]docker.Container, error) {
	services, err := b.services(ctx, w)
	if slices.ContainsFunc(services, func(c docker.Container) bool { return c.ID != w.local.ID && c.Labels[devcontainer.FolderLabel] != "" }) {
		return []docker.Container{w.local.Container}, err
	}
	return services, err
}

func (b dockerBackend) stop(ctx context.Context, w Workspace, _ Console) error {
	services, err := b.ownServices(ctx, w)
	for _, service := range slices.Backward(services) {
		err = errors.Join(err, b.Docker.Stop(ctx, service.ID))
	}
	return err
}

func (b dockerBackend) remove(ctx context.Context, w Workspace, _ bool, _ Console) error {
	services, err := b.ownServices(ctx, w)
	if err != nil {
		return err
	}
	return b.discard(ctx, services)
}
