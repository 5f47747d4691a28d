package backend

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
)

// networkOwner returns the container whose network this one uses, which is usually itself.
func (c *container) networkOwner(ctx context.Context) (docker.Details, error) {
	if other := c.SharesNetworkOf(); other != "" {
		return c.engine.Inspect(ctx, other)
	}
	return c.Details, nil
}

// checkIsolable refuses containers that could get past an allowlist. They must share one
// network, which can then be reduced to loopback, and must have no way to the host or its rules.
// An internal network would not do, because a container on one still reaches the host at the
// bridge's gateway.
func checkIsolable(ctx context.Context, engine *docker.Engine, owner docker.Details, services []docker.Container, rulesDir string) error {
	if !slices.ContainsFunc(services, func(c docker.Container) bool { return c.ID == owner.ID }) {
		return workspace.CannotIsolate("it uses the network of the container "+owner.Name, "Give it a network of its own")
	}
	socket, isLocal := strings.CutPrefix(engine.Host, "unix://")
	for _, listed := range services {
		service, err := engine.Inspect(ctx, listed.ID)
		if err != nil {
			return err
		}
		if service.HostAccess != "" {
			return workspace.CannotIsolate(service.Name+" "+service.HostAccess, "Remove that setting")
		}
		if shared := service.SharesNetworkOf(); service.ID != owner.ID && shared != owner.ID && shared != owner.Name && !service.HasOnlyLoopback() {
			return workspace.CannotIsolate(service.Name+" has a network of its own", `Have all services share one, with "network_mode: service:NAME"`)
		}
		for _, mount := range service.Mounts {
			holds := func(path string) bool {
				return mount.Source != "" && clone.IsWithin(resolved(path), resolved(mount.Source))
			}
			if strings.HasSuffix(mount.Source, "docker.sock") || (isLocal && holds(socket)) || holds(rulesDir) {
				return workspace.CannotIsolate(service.Name+" mounts "+mount.Source+", which holds the engine's socket or the rules", "Remove that mount")
			}
		}
	}
	return nil
}

// resolved follows the links in a path, if it exists on this machine.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// Isolate implements workspace.Isolator.
func (c singleContainer) Isolate(ctx context.Context, rulesDir string, _ workspace.Console) error {
	if err := checkIsolable(ctx, c.engine, c.Details, []docker.Container{c.Container}, rulesDir); err != nil || c.HasOnlyLoopback() {
		return err
	}
	// Someone has connected it since it was made.
	return errors.Join(c.engine.Stop(ctx, c.ID), c.engine.Disconnect(ctx, c.Details))
}

// Isolate implements workspace.Isolator.
func (c devContainer) Isolate(ctx context.Context, rulesDir string, console workspace.Console) error {
	owner, err := c.networkOwner(ctx)
	if err != nil {
		return err
	}
	services, err := c.engine.WithServices(ctx, c.Container)
	if err == nil {
		err = checkIsolable(ctx, c.engine, owner, services, rulesDir)
	}
	if err != nil || owner.HasOnlyLoopback() {
		return err
	}
	if owner.UsesEngineDNS() {
		console.Say("Restarting it, so that the engine stops answering its DNS queries")
		for _, service := range slices.Backward(services) {
			if err := c.engine.Stop(ctx, service.ID); err != nil {
				return err
			}
		}
	}
	return c.engine.Disconnect(ctx, owner)
}

// RunHooks implements workspace.Isolator.
func (singleContainer) RunHooks(context.Context, workspace.Workspace, bool, workspace.Console) error {
	return nil
}

// RunHooks implements workspace.Isolator. The CLI keeps markers in the container, and so runs no hook twice.
func (c devContainer) RunHooks(ctx context.Context, w workspace.Workspace, skippedAtCreation bool, console workspace.Console) error {
	if !skippedAtCreation && !c.canRunStartHook(console) {
		return nil
	}
	return c.startWithHooks(ctx, w, console)
}

// RunInImage implements workspace.Isolator.
func (c *container) RunInImage(ctx context.Context, user, script string) (string, error) {
	id, err := c.engine.Create(ctx, docker.Spec{Image: c.ImageID, User: user, Network: docker.NoNetwork, Dir: "/", Command: []string{"sh", "-c", script}})
	if err != nil {
		return "", err
	}
	var output program.Buffer
	temporary := docker.Container{ID: id}
	if err = c.engine.Start(ctx, temporary); err == nil {
		// The log is followed to the container's end.
		limited, cancel := program.WithTimeout(ctx, c.engine.Limits.Query, "asking the image's tools")
		defer cancel()
		err = c.engine.Logs(limited, docker.Details{Container: temporary}, true, &output, io.Discard)
	}
	text, tooLarge := output.Bytes("the image's tools")
	return string(text), errors.Join(err, tooLarge, c.engine.Remove(context.WithoutCancel(ctx), temporary))
}
