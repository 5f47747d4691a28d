package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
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

	if info.SELinux {
		if err := checkRelabel(p.folder); err != nil {
			return Workspace{}, err
		}
		p.say("The engine uses SELinux, so the files in %s get the label that containers share", p.folder)
	}
	p.say("Creating %s from %s", p.Name, image)
	spec := docker.Spec{
		Name: "bulkhead-" + p.Name, Hostname: p.Name, Image: image, Network: p.Network, Relabel: info.SELinux,
		User: fmt.Sprintf("%d:%d", uid, gid), Folder: p.folder, Dir: "/workspaces/" + p.Name,
		Command:   []string{contract.Binary, "start", "--hold"},
		Resources: docker.Resources{Memory: cmp.Or(p.Resources.Memory, p.defaultMemory(info)), CPUs: p.Resources.CPUs},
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

// checkRelabel refuses a folder that the engine cannot or should not relabel for SELinux.
func checkRelabel(folder string) error {
	if strings.Contains(folder, ":") {
		return fault.New(fault.InvalidArgument, "Docker cannot label %s for SELinux, because its path has a colon", folder).
			Next("Rename the folder, or work in a clone with --branch.")
	}
	if home, err := os.UserHomeDir(); err == nil && (sameFolder(folder, home) || isWithin(home, folder)) {
		return fault.New(fault.Denied, "labelling %s for SELinux would change your whole home folder, and could stop logins over SSH", folder).
			Next("Give a project's own folder.")
	}
	return nil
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
	if w.kind == devcontainerKind && w.local.State != "paused" && w.metadata.HasStartHook {
		if b.Devcontainer != nil {
			return b.startWithHooks(ctx, w, console)
		}
		console.say("Its postStartCommand will not run: that needs the devcontainer CLI.")
	}
	return b.startContainers(ctx, w)
}

// startContainers starts a workspace without its hooks.
func (b dockerBackend) startContainers(ctx context.Context, w Workspace) error {
	services, err := b.services(ctx, w)
	services = slices.DeleteFunc(services, docker.Container.OneOff)
	for i := 0; err == nil && i < len(services); i++ {
		err = b.Docker.Start(ctx, services[i])
	}
	return err
}

// services returns the containers that start and stop with a workspace, in the order in which they start.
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
