package backend

import (
	"context"
	"errors"
	"slices"

	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/workspace"
)

// devContainer is a workspace that was made from a devcontainer.json, by
// hostctl or by another tool. It includes the other services of its Compose project.
type devContainer struct {
	*container
	shared workspace.Shared
}

// configPath is the devcontainer.json that it was made from.
func (c devContainer) configPath() string { return labelledPath(c.Labels[devcontainer.ConfigLabel]) }

func (c devContainer) Start(ctx context.Context, w workspace.Workspace, request workspace.Request) error {
	if err := checkEditor(request.IDE); err != nil || w.State == workspace.Running {
		return err
	}
	if c.State != "paused" && c.canRunStartHook(request.Console) {
		return c.startWithHooks(ctx, w, request.Console)
	}
	return c.StartWithoutHooks(ctx)
}

func (c devContainer) canRunStartHook(console workspace.Console) bool {
	if c.metadata.HasStartHook && c.shared.Devcontainer == nil {
		console.Say("Its postStartCommand will not run: that needs the devcontainer CLI.")
	}
	return c.metadata.HasStartHook && c.shared.Devcontainer != nil
}

func (c devContainer) startWithHooks(ctx context.Context, w workspace.Workspace, console workspace.Console) error {
	config, err := devcontainer.Load(w.Folder, c.configPath())
	if err != nil {
		return err
	}
	if err := c.shared.RequireTrust(ctx, w, config, console); err != nil {
		return err
	}
	// The CLI works out the hooks' folder again, so it must assume the mount that the container has.
	_, below := mountOf(w.Folder, c.Mounts)
	options := devcontainer.UpOptions{Existing: true, Project: c.Project(), FolderOnly: below == "", HookEnv: w.Guest.ProxyEnv}
	// The CLI would look for this machine's spelling of the folder, which VS Code's label may not have.
	if c.Labels[devcontainer.FolderLabel] != w.Folder {
		for _, name := range []string{devcontainer.FolderLabel, devcontainer.ConfigLabel} {
			options.IDLabels = append(options.IDLabels, name+"="+c.Labels[name])
		}
	}
	_, err = c.shared.Devcontainer.Up(ctx, config, options, console.Progress)
	return err
}

func (c devContainer) StartWithoutHooks(ctx context.Context) error {
	services, err := c.engine.WithServices(ctx, c.Container)
	services = slices.DeleteFunc(services, docker.Container.OneOff)
	for i := 0; err == nil && i < len(services); i++ {
		err = c.engine.Start(ctx, services[i])
	}
	return err
}

// ownServices returns the containers that stop and are removed with this one. If
// its Compose project has a second dev container, that one still needs the services.
func (c devContainer) ownServices(ctx context.Context) ([]docker.Container, error) {
	services, err := c.engine.WithServices(ctx, c.Container)
	for _, service := range services {
		if service.ID != c.ID && service.Labels[devcontainer.FolderLabel] != "" {
			return []docker.Container{c.Container}, err
		}
	}
	return services, err
}

func (c devContainer) Stop(ctx context.Context, _ workspace.Console) error {
	services, err := c.ownServices(ctx)
	for _, service := range slices.Backward(services) {
		err = errors.Join(err, c.engine.Stop(ctx, service.ID))
	}
	return err
}

func (c devContainer) Remove(ctx context.Context, _ bool, _ workspace.Console) error {
	services, err := c.ownServices(ctx)
	if err != nil {
		return err
	}
	return removeContainers(ctx, c.engine, services...)
}

func (c devContainer) EditorCommand(w workspace.Workspace, ide string) []string {
	return editorCommand(ide, "dev-container", c.Labels[devcontainer.FolderLabel], w.Dir)
}
