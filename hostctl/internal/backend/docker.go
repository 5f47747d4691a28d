// Package backend has the two implementations of workspace.Backend, Docker and
// DevPod. It decides what to ask of each tool, and the packages docker,
// devcontainer and devpod do the asking.
package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"

	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/workspace"
)

// DockerName is the Docker backend's name.
const DockerName = "docker"

// hostctl's labels. A container inherits the labels of its image, so hostctl
// always sets the kind, and the kind says which of the other labels apply.
const (
	versionLabel = "bulkhead.version"
	kindLabel    = "bulkhead.kind"
	nameLabel    = "bulkhead.name"
	folderLabel  = "bulkhead.folder"
	// dirLabel is a dev container's workspaceFolder, which the CLI's labels leave out.
	dirLabel = "bulkhead.dir"

	labelsVersion    = "1"
	plainKind        = "plain"
	devcontainerKind = "devcontainer"
)

// Docker keeps workspaces on the local engine. It makes plain images through the
// engine's API, and dev containers through the reference CLI.
type Docker struct {
	workspace.Shared
	Engine *docker.Engine
}

// Info implements workspace.Backend.
func (b Docker) Info() workspace.BackendInfo {
	return workspace.BackendInfo{Name: DockerName, Title: "Docker", BuildsConfigs: b.Devcontainer != nil, Isolates: true}
}

// List implements workspace.Backend.
func (b Docker) List(ctx context.Context) ([]workspace.Workspace, error) {
	containers, err := b.Engine.Containers(ctx)
	var found []workspace.Workspace
	for _, c := range containers {
		if w := b.fromLabels(c); w.Folder != "" {
			found = append(found, w)
		}
	}
	return found, err
}

// givenName returns the name that hostctl gave a container, or "" if it gave none.
func givenName(c docker.Container) string {
	if c.Labels[versionLabel] != labelsVersion || workspace.CheckName(c.Labels[nameLabel]) != nil {
		return ""
	}
	return c.Labels[nameLabel]
}

// fromLabels returns a container's workspace. Its Folder is empty if the labels name none.
func (b Docker) fromLabels(listed docker.Container) workspace.Workspace {
	c := &container{engine: b.Engine, Details: docker.Details{Container: listed}}
	w := workspace.Workspace{Name: givenName(listed), Backend: DockerName}
	w.UniqueName = w.Name != ""
	c.describe(&w)
	if w.UniqueName && c.Labels[kindLabel] == plainKind {
		c.plain, w.Folder, w.Instance = true, c.Labels[folderLabel], singleContainer{c}
		return w
	}

	// The tool that made it has already read its metadata with this machine's variables.
	c.hostEnv = os.Environ()
	dev := devContainer{c, b.Shared}
	w.Folder, w.Instance, w.KnownByFolder = labelledPath(c.Labels[devcontainer.FolderLabel]), dev, true
	w.Config, _ = filepath.Rel(w.Folder, dev.configPath()) // Without the label, no --config matches.
	// Other tools do not record the workspaceFolder, so there it is taken to be where the project is mounted.
	if w.Dir = c.Labels[dirLabel]; !w.UniqueName || !path.IsAbs(w.Dir) {
		w.Dir = mountedAt(w.Folder, c.Mounts)
	}
	return w
}

func (b Docker) inspect(ctx context.Context, id string) (workspace.Workspace, error) {
	c, err := b.Engine.Inspect(ctx, id)
	return b.fromLabels(c.Container), err
}

// Create implements workspace.Backend.
func (b Docker) Create(ctx context.Context, p *workspace.Plan) (workspace.Workspace, error) {
	if err := cmp.Or(checkEditor(p.IDE), p.Cluster.CheckUnused()); err != nil {
		return workspace.Workspace{}, err
	}
	if p.File != nil {
		return b.createDevContainer(ctx, p)
	}
	return b.createPlain(ctx, p)
}

// singleContainer is a workspace that is one container with no hooks.
type singleContainer struct{ *container }

func (c singleContainer) Start(ctx context.Context, w workspace.Workspace, request workspace.Request) error {
	if err := checkEditor(request.IDE); err != nil || w.State == workspace.Running {
		return err
	}
	return c.StartWithoutHooks(ctx)
}

func (c singleContainer) Stop(ctx context.Context, _ workspace.Console) error {
	return c.engine.Stop(ctx, c.ID)
}

func (c singleContainer) Remove(ctx context.Context, _ bool, _ workspace.Console) error {
	return removeContainers(ctx, c.engine, c.Container)
}

func (c singleContainer) EditorCommand(w workspace.Workspace, ide string) []string {
	target, _ := json.Marshal(struct { // A string always encodes.
		Name string `json:"containerName"`
	}{c.Name})
	return editorCommand(ide, "attached-container", string(target), w.Dir)
}

// removeContainers also removes the agent's state and Compose's networks. Other
// named volumes hold the user's data, so they stay.
func removeContainers(ctx context.Context, engine *docker.Engine, containers ...docker.Container) error {
	var errs []error
	for _, c := range containers {
		errs = append(errs, engine.Remove(ctx, c))
	}
	for _, c := range containers {
		errs = append(errs, removeStateVolume(ctx, engine, c))
	}
	if len(containers) > 0 && containers[0].Project() != "" {
		errs = append(errs, engine.RemoveNetworks(ctx, containers[0].Project()))
	}
	return errors.Join(errs...)
}
