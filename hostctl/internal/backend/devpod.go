package backend

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// DevPodName is the DevPod backend's name.
const DevPodName = "devpod"

// DevPod keeps workspaces on any of DevPod's providers. It always gives DevPod a
// folder and never a URL, so that the devcontainer.json can be checked first.
type DevPod struct {
	workspace.Shared
	// CLI is nil if DevPod is not installed.
	CLI *devpod.CLI
	// Engine gives a faster route into the containers that DevPod runs locally.
	Engine *docker.Engine
	// Kubectl is the path of kubectl, or "" if it is not installed.
	Kubectl string
}

// Info implements workspace.Backend.
func (b DevPod) Info() workspace.BackendInfo {
	info := workspace.BackendInfo{Name: DevPodName, Title: "DevPod", HasProviders: true, BuildsConfigs: b.CLI != nil, AlwaysReadsConfig: true}
	if b.CLI == nil {
		info.NotInstalled = devpod.Missing()
	}
	return info
}

// List implements workspace.Backend.
func (b DevPod) List(ctx context.Context) ([]workspace.Workspace, error) {
	records, err := b.CLI.List(ctx)
	if len(records) == 0 {
		return nil, err
	}
	containers, _ := b.Engine.Containers(ctx) // Without an engine, every workspace is reached through DevPod.
	found := make([]workspace.Workspace, len(records))
	for i, record := range records {
		found[i] = b.fromRecord(record, containers)
	}
	return found, nil
}

// fromRecord returns a record's workspace, and chooses the route into its container.
func (b DevPod) fromRecord(record devpod.Record, containers []docker.Container) workspace.Workspace {
	w := workspace.Workspace{
		Name: record.ID, State: workspace.Unknown, Backend: DevPodName, Provider: record.Provider.Name, Context: record.Context,
		Folder: record.Source.LocalFolder, Branch: record.Source.GitBranch,
		Source:  cmp.Or(clone.WithoutLogin(record.Source.GitRepository), record.Source.Image),
		Details: workspace.Details{Image: record.DevContainerImage, Config: record.DevContainerPath, Remote: true},
	}
	instance := devpodWorkspace{Container: sshContainer{devpod.Route{CLI: b.CLI, ID: record.ID}}, backend: b, record: record}
	for _, c := range containers {
		if record.UID != "" && c.Labels[devpod.ContainerLabel] == record.UID {
			local := &container{engine: b.Engine, Details: docker.Details{Container: c}}
			local.describe(&w)
			instance.Container, instance.local, w.Remote = local, c, false
		}
	}
	w.Instance = instance
	if options := record.Provider.Options; options.IsKubernetes() {
		cluster := b.cluster(options)
		w.Cluster = workspace.Cluster{Context: cluster.Context, Namespace: cluster.Namespace, StorageClass: options.StorageClass.Text()}
		w.Ephemeral = true
		// An older hostctl needed no kubectl. Without it, such a workspace is left to DevPod alone.
		if b.Kubectl != "" || options.Template != nil {
			w.Instance, w.Container = podWorkspace{instance, cluster}, record.PodName()
		}
	}
	return w
}

func (b DevPod) find(ctx context.Context, name string) (workspace.Workspace, error) {
	all, err := b.List(ctx)
	if i := slices.IndexFunc(all, func(w workspace.Workspace) bool { return w.Name == name }); i >= 0 {
		return all[i], nil
	}
	return workspace.Workspace{}, cmp.Or[error](err, fault.New(fault.NotFound, "DevPod has no workspace named %q", name).Next("Check `devpod list`."))
}

// Create implements workspace.Backend.
func (b DevPod) Create(ctx context.Context, p *workspace.Plan) (none workspace.Workspace, err error) {
	options := devpod.CreateOptions{ID: p.Name, Folder: p.Folder, Image: p.Image, IDE: p.IDE}
	switch {
	case p.Network != "":
		return none, fault.New(fault.InvalidArgument, "--network cannot be applied through DevPod").
			Next("Put it in the runArgs of devcontainer.json, or in the provider's options; on Kubernetes, use a NetworkPolicy.")
	case p.File == nil:
		options.Image = p.ImageOrDefault()
		p.Say("DevPod will write a .devcontainer.json into %s.", p.Folder)
	case p.File.HasBOM:
		return none, fault.New(devcontainer.Invalid, "%s starts with a byte order mark, which DevPod cannot read", p.File.Path).
			Next("Save it as UTF-8 without a BOM.")
	default:
		options.Config, _ = filepath.Rel(p.Folder, p.File.Path) // The file was found under the folder.
	}
	options.Provider = cmp.Or(p.Provider, b.CLI.Provider)
	provider, err := b.ensureProvider(ctx, options.Provider, p.Progress)
	if err != nil {
		return none, err
	}
	if provider.Kubernetes.IsKubernetes() {
		options.Kubernetes, err = b.planPod(ctx, p, provider.Kubernetes)
	} else {
		err = p.Cluster.CheckUnused()
	}
	if err != nil {
		return none, err
	}
	if p.File == nil && p.FreshClone {
		if err := b.Clones.Ignore(p.Folder, "/.devcontainer.json"); err != nil {
			return none, err
		}
	}
	if forwards, err := b.CLI.ForwardsCredentials(ctx); err == nil && forwards && !p.GitCredentials {
		p.Say("%s", devpod.CredentialsNotice)
	}

	p.OnFailure(func(ctx context.Context) error {
		if w, err := b.find(ctx, p.Name); err == nil {
			return w.Instance.Remove(ctx, true, p.Console)
		} else if fault.CodeOf(err) == fault.NotFound {
			return nil
		}
		return b.CLI.Delete(ctx, p.Name, true, p.Progress)
	})
	if options.Kubernetes.IsKubernetes() {
		return b.createPod(ctx, options, p.Console)
	}
	if err := b.CLI.Create(ctx, options, p.Progress); err != nil {
		return none, err
	}
	return b.find(ctx, p.Name)
}
