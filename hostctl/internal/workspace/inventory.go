package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
)

// hostctl's labels. A container inherits its image's, so every container that
// hostctl makes sets the kind, and the kind says which others to believe.
const (
	versionLabel = "bulkhead.version"
	kindLabel    = "bulkhead.kind"
	nameLabel    = "bulkhead.name"
	folderLabel  = "bulkhead.folder"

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
	return tagged(slug(filepath.Base(w.Folder)), w.Folder)
}

func givenName(c docker.Container) string {
	if c.Labels[versionLabel] != labelsVersion || checkName(c.Labels[nameLabel]) != nil {
		return ""
	}
	return c.Labels[nameLabel]
}

func (h *Host) fromContainer(c docker.Container) (Workspace, bool) {
	w := Workspace{Name: givenName(c), Backend: Docker, kind: devcontainerKind, Folder: c.Labels[devcontainer.FolderLabel]}
	if w.Name != "" && kind(c.Labels[kindLabel]) == plainKind {
		w.kind, w.Folder = plainKind, c.Labels[folderLabel]
	}
	if w.Folder == "" {
		return w, false
	}
	w.Name = cmp.Or(w.Name, slug(filepath.Base(w.Folder)))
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

func attached(c docker.Container) Workspace {
	w := Workspace{Name: c.Name, Backend: Docker, kind: attachedKind, Source: c.Image}
	w.setContainer(docker.Details{Container: c})
	return w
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

// Names lists the workspaces' names, without asking any of them anything.
func (h *Host) Names(ctx context.Context) []string {
	var names []string
	for _, w := range h.survey(ctx).workspaces {
		names = append(names, w.Name)
	}
	return names
}
