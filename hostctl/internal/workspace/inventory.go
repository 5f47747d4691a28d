package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/internal/fault"
)

// inventory holds the workspaces of all installed backends, and the errors of those that failed to list theirs.
type inventory struct {
	workspaces []Workspace
	// errs is keyed by the backend's name.
	errs map[string]error
	// lastErr is the error of the last backend that failed.
	lastErr error
	// answeredLast is the title of the last installed backend, or "" if that one
	// failed. People install it on purpose, and may not use the default at all.
	answeredLast string
}

func (h *Host) inventory(ctx context.Context) inventory {
	all := inventory{errs: map[string]error{}}
	for _, backend := range h.Backends {
		h.addListing(ctx, &all, backend)
	}
	all.resolveNames()
	return all
}

func (h *Host) addListing(ctx context.Context, all *inventory, backend Backend) {
	info := backend.Info()
	if info.NotInstalled != nil {
		return
	}
	listed, err := backend.List(ctx)
	if err != nil {
		all.errs[info.Name], all.lastErr, all.answeredLast = err, err, ""
		return
	}
	all.answeredLast = info.Title
	for _, w := range listed {
		all.workspaces = append(all.workspaces, h.identify(w))
	}
}

// identify adds what a backend does not know: a name if it gave none, the origin of a clone, the settings and the allowlist.
func (h *Host) identify(w Workspace) Workspace {
	if w.Name == "" {
		w.Name = NameForFolder(w.Folder)
		w.alias = withHash(w.Name, w.Folder)
	}
	w.Source, w.kept = cmp.Or(w.Source, w.Folder), h.keptSettings(w)
	if w.origin = h.Clones.OriginOf(w.Folder); w.origin != nil {
		w.Source, w.Branch, w.Cloned = w.origin.URL, w.origin.Branch, true
	}
	if list := h.Networks.For(w.Name, w.Folder); list.Policy().Exists() {
		w.Allowlist = &list
	}
	return w
}

// resolveNames renames to its alias any workspace whose folder's name another
// also has, and then sorts them by name.
func (all inventory) resolveNames() {
	uses := map[string]int{}
	for _, w := range all.workspaces {
		uses[w.Name]++
	}
	for i, w := range all.workspaces {
		if uses[w.Name] > 1 && w.alias != "" {
			all.workspaces[i].Name = w.alias
		}
	}
	slices.SortStableFunc(all.workspaces, func(a, b Workspace) int { return cmp.Compare(a.Name, b.Name) })
}

func (all inventory) where(keep func(Workspace) bool) []Workspace {
	return slices.DeleteFunc(slices.Clone(all.workspaces), func(w Workspace) bool { return !keep(w) })
}

// errorOf returns why a backend cannot be used, or nil if it can.
func (all inventory) errorOf(backend Backend) error {
	info := backend.Info()
	return cmp.Or(info.NotInstalled, all.errs[info.Name])
}

// notFound returns the error for a workspace that is not in the inventory. If a
// backend failed, the workspace may still exist, so that failure is the error.
func (all inventory) notFound(clause string) error {
	switch {
	case all.lastErr == nil:
		return fault.New(fault.NotFound, "%s", clause).Next("`hostctl list` shows the workspaces, and `hostctl up` makes one.")
	case all.answeredLast != "":
		return fmt.Errorf("in %s %s, and %w", all.answeredLast, clause, all.lastErr)
	}
	return all.lastErr
}

// freeName returns the wanted name, or if that is empty a name for the source, provided that no workspace has it.
func (all inventory) freeName(wanted string, source clone.Source) (string, error) {
	candidates := []string{wanted}
	if base := defaultName(source); wanted == "" {
		candidates = []string{base, withHash(base, projectKey(source.Folder, source.Origin))}
	}
	var owners []Workspace
	for _, name := range candidates {
		if owners = all.where(func(w Workspace) bool { return w.Name == name || w.alias == name }); len(owners) == 0 {
			return name, nil
		}
	}
	return "", fault.New(clone.Exists, "the name %s belongs to the workspace of %s", owners[0].Name, owners[0].Source).Next("Choose another name.")
}

// Names lists the workspaces' names, without contacting any of them.
func (h *Host) Names(ctx context.Context) []string {
	var names []string
	for _, w := range h.inventory(ctx).workspaces {
		names = append(names, w.Name)
	}
	return names
}
