package workspace

import (
	"cmp"
	"context"
	"os"
	"slices"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
)

// hostctl's labels. A container inherits its image's, so every container that
// hostctl makes sets the kind, and the kind says which others to believe.
const (
	versionLabel = "bulkhead.version"
	kindLabel    = "bulkhead.kind"
	nameLabel    = "bulkhead.name"
	folderLabel  = "bulkhead.folder"
	// dirLabel is a dev container's workspaceFolder, which the CLI's labels leave out.
	dirLabel = "bulkhead.dir"

	labelsVersion = "1"
)

// inventory is what the backends know. Either may have failed to say.
type inventory struct {
	workspaces           []Workspace
	containers           []docker.Container
	dockerErr, devpodErr error
	askedDevPod          bool
}

func (h *Host) survey(ctx context.Context) inventory {
	var all inventory
	all.containers, all.dockerErr = h.Docker.Containers(ctx)
	return h.complete(ctx, all)
}

// complete adds DevPod's records to the engine's containers, and names the workspaces.
func (h *Host) complete(ctx context.Context, all inventory) inventory {
	var records []devpod.Record
	if all.askedDevPod = h.DevPod != nil; all.askedDevPod {
		records, all.devpodErr = h.DevPod.List(ctx)
	}
	for _, record := range records {
		all.workspaces = append(all.workspaces, h.fromRecord(record, all.containers))
	}
	for _, c := range all.containers {
		if w, ok := h.fromContainer(c); ok {
			all.workspaces = append(all.workspaces, w)
		}
	}
	// Containers that others made are named after their folders, which may agree.
	uses := map[string]int{}
	for _, w := range all.workspaces {
		uses[w.Name]++
	}
	for i, w := range all.workspaces {
		if uses[w.Name] > 1 && w.alias() != "" {
			all.workspaces[i].Name = w.alias()
		}
	}
	slices.SortStableFunc(all.workspaces, func(a, b Workspace) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// alias is the name that always finds a container that hostctl did not name.
func (w Workspace) alias() string {
	if w.kind != devcontainerKind || givenName(w.local.Container) != "" {
		return ""
	}
	return tagged(slug(folderName(w.Folder)), w.Folder)
}

// configPath is the devcontainer.json that a dev container was made from.
func (w Workspace) configPath() string {
	return labelledPath(w.local.Labels[devcontainer.ConfigLabel])
}

func givenName(c docker.Container) string {
	if c.Labels[versionLabel] != labelsVersion || checkName(c.Labels[nameLabel]) != nil {
		return ""
	}
	return c.Labels[nameLabel]
}

func (h *Host) fromContainer(c docker.Container) (Workspace, bool) {
	w := Workspace{Name: givenName(c), Backend: Docker, kind: devcontainerKind, Folder: labelledPath(c.Labels[devcontainer.FolderLabel])}
	if w.Name != "" && kind(c.Labels[kindLabel]) == plainKind {
		w.kind, w.Folder = plainKind, c.Labels[folderLabel]
	}
	if w.Folder == "" {
		return w, false
	}
	w.Name = cmp.Or(w.Name, slug(folderName(w.Folder)))
	w.setContainer(docker.Details{Container: c})
	h.setSource(&w)
	return w, true
}

func (h *Host) fromRecord(record devpod.Record, containers []docker.Container) Workspace {
	w := Workspace{
		Name: record.ID, State: Unknown, Backend: DevPod, Provider: record.Provider.Name, Context: record.Context,
		Folder: record.Source.LocalFolder, Branch: record.Source.GitBranch, kind: devpodKind, record: record,
		Source: cmp.Or(clone.WithoutLogin(record.Source.GitRepository), record.Source.Image),
	}
	for _, c := range containers {
		if record.UID != "" && c.Labels[devpod.ContainerLabel] == record.UID {
			w.setContainer(docker.Details{Container: c})
		}
	}
	h.setSource(&w)
	return w
}

func (h *Host) setSource(w *Workspace) {
	w.Source = cmp.Or(w.Source, w.Folder)
	if w.origin = h.Clones.OriginOf(w.Folder); w.origin != nil {
		w.Source, w.Branch, w.Cloned = w.origin.URL, w.origin.Branch, true
	}
}

func (w *Workspace) setContainer(c docker.Details) {
	w.local, w.Container = &c, c.Name
	switch c.State {
	case "running":
		w.State = Running
	case "restarting", "removing":
		w.State = Busy
	default:
		w.State = Stopped
	}
}

// sameFolder sees through links and differences of case, since other tools
// record a folder as their user typed it.
func sameFolder(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || (errA == nil && errB == nil && os.SameFile(first, second))
}

func (all inventory) where(keep func(Workspace) bool) []Workspace {
	return slices.DeleteFunc(slices.Clone(all.workspaces), func(w Workspace) bool { return !keep(w) })
}

// Names lists the workspaces' names, without asking any of them anything.
func (h *Host) Names(ctx context.Context) []string {
	var names []string
	for _, w := range h.survey(ctx).workspaces {
		names = append(names, w.Name)
	}
	return names
}
