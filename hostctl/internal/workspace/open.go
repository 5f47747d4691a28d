package workspace

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"strings"

	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
)

// open brings a listed workspace up to date, and finds the way into it.
func (h *Host) open(ctx context.Context, w Workspace) (Workspace, error) {
	w.guest = guest.Guest{Operator: guest.Root, Limits: h.Limits}
	if w.kind == devpodKind {
		w.User, w.Dir = h.DevPod.Seat(w.record)
	}
	if w.local == nil {
		state, err := h.DevPod.State(ctx, w.Name)
		states := map[string]State{"Running": Running, "Stopped": Stopped, "Busy": Busy, "NotFound": Missing}
		w.State = cmp.Or(states[state], Unknown)
		route := devpod.Route{CLI: h.DevPod, ID: w.Name}
		w.guest.Route, w.guest.Limits, w.guest.User, w.guest.Dir = route, route.Limits(), w.User, w.Dir
		return w, err
	}

	c, err := h.Docker.Inspect(ctx, w.local.ID)
	if err != nil {
		return w, err
	}
	w.setContainer(c)
	var metadata devcontainer.Metadata
	if w.kind != plainKind {
		metadata = devcontainer.ReadMetadata(c.Labels[devcontainer.MetadataLabel], c.Env)
	}
	if w.kind != devpodKind {
		w.User, w.Dir = cmp.Or(metadata.RemoteUser, c.User, guest.Root), cmp.Or(mountedAt(w.Folder, c.Mounts), c.Dir)
	}
	if w.User == c.User {
		w.guest.Operator = w.User
	}
	w.guest.Route = docker.Route{Engine: h.Docker, ID: c.ID}
	w.guest.User, w.guest.Dir, w.guest.Env = w.User, w.Dir, metadata.RemoteEnv
	return w, nil
}

// mountedAt finds a host folder in a container, through the mount of itself or
// of its nearest parent. Docker Desktop puts a prefix before a mount's source,
// and spells C:\ as /c/.
func mountedAt(folder string, mounts []docker.Mount) string {
	spell := func(p string) string {
		if drive := filepath.VolumeName(p); len(drive) == 2 {
			p = "/" + strings.ToLower(drive[:1]) + p[2:]
		}
		return filepath.ToSlash(p)
	}
	for dir, below := spell(folder), ""; path.IsAbs(dir) && dir != "/"; dir, below = path.Dir(dir), path.Join(path.Base(dir), below) {
		for _, mount := range mounts {
			if strings.HasSuffix(spell(mount.Source), dir) {
				return path.Join(mount.Target, below)
			}
		}
	}
	return ""
}
