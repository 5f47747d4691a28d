package workspace

import (
	"cmp"
	"context"
	"os"
	"path"

	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
)

// open brings a listed workspace up to date, and finds the way into it.
func (h *Host) open(ctx context.Context, w Workspace) (Workspace, error) {
	if w.kind == devpodKind {
		layout := h.DevPod.Layout(w.record)
		w.User, w.Dir = layout.User, layout.Dir
	}
	if w.local == nil {
		return h.openRemote(ctx, w)
	}
	c, err := h.Docker.Inspect(ctx, w.local.ID)
	if err != nil {
		return w, err
	}
	w.setContainer(c)
	scope := devcontainer.Scope{Folder: w.Folder, Dir: w.Dir, ContainerEnv: c.Env}
	label := c.Labels[devcontainer.MetadataLabel]
	switch w.kind {
	case plainKind:
		scope.Dir, label = c.Dir, "" // An image's metadata does not apply to it.
	case attachedKind:
		scope.Dir = c.Dir
	case devcontainerKind:
		// The tool that made it has already read the label with this machine's variables.
		scope.Dir, scope.HostEnv = workspaceFolder(w.Folder, c), os.Environ()
	case devpodKind:
	}
	w.metadata = devcontainer.ReadMetadata(label, scope)
	if w.kind != devpodKind {
		w.User, w.Dir = cmp.Or(w.metadata.RemoteUser, c.User, guest.Root), scope.Dir
	}
	w.guest = guest.Guest{
		Route: docker.Route{Engine: h.Docker, ID: c.ID}, Limits: h.Limits,
		User: w.User, Dir: w.Dir, Env: w.metadata.RemoteEnv, Operator: guest.Root,
	}
	if w.User == c.User {
		w.guest.Operator = w.User
	}
	return w, nil
}

// openRemote is open for a DevPod workspace that is not on our engine. One whose
// provider fails is still opened, as Unknown, or it could never be deleted.
func (h *Host) openRemote(ctx context.Context, w Workspace) (Workspace, error) {
	var state devpod.State
	state, w.unreachable = h.DevPod.State(ctx, w.Name)
	states := map[devpod.State]State{devpod.Running: Running, devpod.Stopped: Stopped, devpod.Busy: Busy, devpod.NotFound: Missing}
	w.State = cmp.Or(states[state], Unknown)
	route := devpod.Route{CLI: h.DevPod, ID: w.Name}
	w.guest = guest.Guest{Route: route, Limits: route.Limits(), User: w.User, Dir: w.Dir, Operator: guest.Root}
	return w, context.Cause(ctx)
}

// workspaceFolder is where work is done in a dev container. In one that another
// tool made, that is taken to be where the project is mounted.
func workspaceFolder(folder string, c docker.Details) string {
	if dir := c.Labels[dirLabel]; givenName(c.Container) != "" && path.IsAbs(dir) {
		return dir
	}
	return cmp.Or(mountedAt(folder, c.Mounts), c.Dir)
}

// ProjectDir is the project's own folder in the container. A devcontainer.json
// may put Dir under it, or elsewhere.
func (w Workspace) ProjectDir() string {
	if w.local == nil {
		return w.Dir
	}
	return cmp.Or(mountedAt(w.Folder, w.local.Mounts), w.Dir)
}
