package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/docker"
)

// Find looks up a workspace by its name, or a container that has the agent by
// the container's. An empty name means the workspace of the current folder.
func (h *Host) Find(ctx context.Context, name string) (Workspace, error) {
	var all inventory
	all.containers, all.dockerErr = h.Docker.Containers(ctx)
	// Our own labels settle it without the cost of running DevPod.
	for _, c := range all.containers {
		if w, ok := h.fromContainer(c); ok && name != "" && givenName(c) == name {
			return h.open(ctx, w)
		}
	}
	all = h.complete(ctx, all)
	if name == "" {
		return h.findHere(ctx, all)
	}
	matches := all.where(func(w Workspace) bool { return w.Name == name || w.alias() == name || w.Container == name })
	if len(matches) > 0 {
		return h.openOnly(ctx, matches, name)
	}
	for _, c := range all.containers {
		if c.Name == name {
			if _, err := (docker.Route{Engine: h.Docker, ID: c.ID}).ReadFile(ctx, contract.ConfigFile); err == nil {
				return h.open(ctx, attached(c))
			}
		}
	}
	return Workspace{}, all.absent("there is no workspace named %q", name)
}

func (h *Host) findHere(ctx context.Context, all inventory) (Workspace, error) {
	here, err := clone.Resolve(".")
	if err != nil {
		return Workspace{}, err
	}
	for dir := here; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if matches := all.where(func(w Workspace) bool { return sameFolder(w.Folder, dir) }); len(matches) > 0 {
			return h.openOnly(ctx, matches, dir)
		}
		if clones := all.where(func(w Workspace) bool { return w.Cloned && sameFolder(w.Source, dir) }); len(clones) > 0 {
			return Workspace{}, fault.New(fault.NotFound, "the folder %s has no workspace of its own, only clones such as %s", dir, clones[0].Name).
				Next("Name one; `hostctl list` shows them.")
		}
	}
	return Workspace{}, all.absent("the folder %s has no workspace", here)
}

func (h *Host) openOnly(ctx context.Context, matches []Workspace, wanted string) (Workspace, error) {
	if len(matches) == 1 {
		return h.open(ctx, matches[0])
	}
	names := make([]string, len(matches))
	for i, w := range matches {
		if names[i] = w.Name; w.Name == matches[(i+1)%len(matches)].Name {
			names[i] = cmp.Or(w.Container, w.Name)
		}
	}
	return Workspace{}, fault.New(fault.InvalidArgument, "%s has several workspaces: %s", wanted, strings.Join(names, ", ")).Next("Name one of them.")
}

// absent says that something was not found, unless a backend that might have
// had it did not answer.
func (all inventory) absent(format, subject string) error {
	switch {
	case all.devpodErr != nil:
		return all.devpodErr
	case all.dockerErr != nil && all.askedDevPod:
		return fmt.Errorf("in DevPod "+format+", and %w", subject, all.dockerErr)
	case all.dockerErr != nil:
		return all.dockerErr
	}
	return fault.New(fault.NotFound, format, subject).Next("`hostctl list` shows the workspaces, and `hostctl up` makes one.")
}

// Refresh looks a workspace up again. It follows it through a rebuild, which
// gives it a new container and may drop hostctl's labels.
func (h *Host) Refresh(ctx context.Context, w Workspace) (Workspace, error) {
	if w.local != nil {
		if fresh, err := h.open(ctx, w); fault.CodeOf(err) != fault.NotFound {
			return fresh, err
		}
	}
	fresh, err := h.Find(ctx, w.Name)
	if w.kind != devcontainerKind || (err == nil && sameFolder(fresh.Folder, w.Folder)) {
		return fresh, err
	}
	if rebuilt := h.survey(ctx).where(func(other Workspace) bool {
		return other.kind == devcontainerKind && sameFolder(other.Folder, w.Folder)
	}); len(rebuilt) == 1 {
		return h.open(ctx, rebuilt[0])
	}
	return fresh, err
}
