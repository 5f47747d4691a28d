package backend

import (
	"context"
	"errors"

	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// attachedContainer is someone else's container, to which hostctl only added the agent.
type attachedContainer struct{ singleContainer }

func (c attachedContainer) Remove(context.Context, bool, workspace.Console) error {
	return fault.New(fault.Denied, "%s is a container that the agent was attached to, not a workspace", c.Name).
		Next("Remove it with `docker rm`.")
}

// Container implements workspace.Engine.
func (b Docker) Container(ctx context.Context, name string) (workspace.Workspace, error) {
	details, err := b.Engine.Inspect(ctx, name)
	c := &container{engine: b.Engine, Details: details}
	w := workspace.Workspace{Name: c.Name, Backend: DockerName, Source: c.Image}
	w.Instance = attachedContainer{singleContainer{c}}
	c.describe(&w)
	return w, err
}

// FindAttached implements workspace.Engine.
func (b Docker) FindAttached(ctx context.Context, name string) (workspace.Workspace, bool) {
	w, err := b.Container(ctx, name)
	// The engine also takes the start of an id, which must not match a mistyped name.
	if err != nil || w.Name != name {
		return w, false
	}
	_, err = docker.Route{Engine: b.Engine, ID: name}.ReadFile(ctx, contract.ConfigFile)
	return w, err == nil
}

// ImageUsing implements workspace.Engine.
func (b Docker) ImageUsing(ctx context.Context, folder string) string {
	containers, _ := b.Engine.Containers(ctx) // Without an engine, no container has written to the folder.
	for _, c := range containers {
		if target, below := mountOf(folder, c.Mounts); target != "" && below == "" {
			return c.Image
		}
	}
	return ""
}

// EmptyAsRoot implements workspace.Engine. The container has no network, and mounts only the folder.
func (b Docker) EmptyAsRoot(ctx context.Context, folder, image string) error {
	id, err := b.Engine.Create(ctx, docker.Spec{
		Image: image, User: guest.Root, Network: docker.NoNetwork, Folder: folder, Dir: "/clone", Command: []string{"rm", "-rf", "/clone"},
	})
	if err != nil {
		return err
	}
	// The exit code says nothing, since rm always fails on the mount point itself.
	remover := docker.Container{ID: id}
	if err = b.Engine.Start(ctx, remover); err == nil {
		err = b.Engine.Wait(ctx, id)
	}
	return errors.Join(err, b.Engine.Remove(context.WithoutCancel(ctx), remover))
}
