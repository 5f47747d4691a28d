package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/internal/fault"
)

// Find looks up a workspace by its name or its branch, or a container that has the agent by the container's name.
func (h *Host) Find(ctx context.Context, name string) (Workspace, error) {
	if name == "" {
		return Workspace{}, CheckName(name)
	}
	all := inventory{errs: map[string]error{}}
	for _, backend := range h.Backends {
		h.addListing(ctx, &all, backend)
		// No other backend can have this name, and asking one can take a second.
		if matches := all.where(func(w Workspace) bool { return w.UniqueName && w.Name == name }); len(matches) > 0 {
			return open(ctx, matches[0])
		}
	}
	all.resolveNames()
	if matches := all.where(func(w Workspace) bool { return w.Name == name || w.alias == name || w.Container == name }); len(matches) > 0 {
		return openOne(ctx, matches, name)
	}
	// The default backend runs on the engine. If it has just failed, asking again would only double the wait.
	if all.errorOf(h.Backends[0]) == nil && validOption.MatchString(name) {
		if w, ok := h.Engine.FindAttached(ctx, name); ok {
			return open(ctx, w)
		}
	}
	if matches := all.where(func(w Workspace) bool { return w.Cloned && w.Branch == name }); len(matches) > 0 {
		return openOne(ctx, preferClonesOfHere(matches), name)
	}
	return Workspace{}, all.notFound(fmt.Sprintf("there is no workspace named %q", name))
}

// preferClonesOfHere returns those of the clones whose origin holds the current folder, or all if there are none.
func preferClonesOfHere(clones []Workspace) []Workspace {
	here, _ := clone.Resolve(".") // Without a current folder, no origin holds it.
	if own := (inventory{workspaces: clones}).where(func(w Workspace) bool { return clone.IsWithin(here, w.Source) }); len(own) > 0 {
		return own
	}
	return clones
}

// FindHere looks up the workspace of the current folder, or of the nearest parent that has one.
// A folder that has no workspace of its own gives its clone.
func (h *Host) FindHere(ctx context.Context) (Workspace, error) {
	return h.findHere(ctx, func(own, clones []Workspace) []Workspace {
		if len(own) > 0 {
			return own
		}
		return clones
	})
}

// FindWorkHere is FindHere for reading work. The folder's own workspace competes with its
// clones only if it has a starting point.
func (h *Host) FindWorkHere(ctx context.Context) (Workspace, error) {
	return h.findHere(ctx, func(own, clones []Workspace) []Workspace {
		if len(own) > 0 && len(clones) > 0 {
			if baseline, err := h.Clones.Baseline(own[0].Folder); baseline == nil && err == nil {
				return clones
			}
		}
		return append(own, clones...)
	})
}

func (h *Host) findHere(ctx context.Context, choose func(own, clones []Workspace) []Workspace) (Workspace, error) {
	here, err := clone.Resolve(".")
	if err != nil {
		return Workspace{}, err
	}
	all := h.inventory(ctx)
	for dir := here; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		own := all.where(func(w Workspace) bool { return SameFile(w.Folder, dir) })
		clones := all.where(func(w Workspace) bool { return w.Cloned && SameFile(w.Source, dir) })
		if matches := choose(own, clones); len(matches) > 0 {
			return openOne(ctx, matches, dir)
		}
	}
	return Workspace{}, all.notFound(fmt.Sprintf("the folder %s has no workspace", here))
}

// Refresh looks a workspace up again. It also finds it after a rebuild, which
// gives it a new container and may drop the name that hostctl gave it.
func (h *Host) Refresh(ctx context.Context, w Workspace) (Workspace, error) {
	if !w.Remote {
		if fresh, err := open(ctx, w); fault.CodeOf(err) != fault.NotFound {
			return fresh, err
		}
	}
	fresh, err := h.Find(ctx, w.Name)
	if !w.KnownByFolder || (err == nil && SameFile(fresh.Folder, w.Folder)) {
		return fresh, err
	}
	rebuilt := h.inventory(ctx).where(func(other Workspace) bool { return other.KnownByFolder && SameFile(other.Folder, w.Folder) })
	if len(rebuilt) == 1 {
		return open(ctx, rebuilt[0])
	}
	return fresh, err
}

// open returns an up-to-date copy of a listed workspace.
func open(ctx context.Context, w Workspace) (Workspace, error) {
	err := w.Instance.Open(ctx, &w)
	return w, err
}

// openOne opens the only match, or returns an error that names them all.
func openOne(ctx context.Context, matches []Workspace, wanted string) (Workspace, error) {
	if len(matches) == 1 {
		return open(ctx, matches[0])
	}
	names := make([]string, len(matches))
	for i, w := range matches {
		// Where two have one name, their containers' names tell them apart.
		if names[i] = w.Name; w.Name == matches[(i+1)%len(matches)].Name {
			names[i] = cmp.Or(w.Container, w.Name)
		}
	}
	return Workspace{}, fault.New(fault.InvalidArgument, "%s has several workspaces: %s", wanted, strings.Join(names, ", ")).Next("Name one of them.")
}
