package backend

import (
	"cmp"
	"context"
	"io"

	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// devpodWorkspace is started, stopped and removed by DevPod. Everything else goes to its Container.
type devpodWorkspace struct {
	workspace.Container
	backend DevPod
	record  devpod.Record
	// local is its container on the local engine, or the zero value if it has none there.
	local docker.Container
}

func (d devpodWorkspace) Open(ctx context.Context, w *workspace.Workspace) error {
	layout := d.backend.CLI.Layout(d.record)
	w.User, w.Dir = layout.User, layout.Dir
	err := d.Container.Open(ctx, w)
	// DevPod clones a URL itself, and uploads a folder unless it can mount it.
	mounted := w.Provider == devpod.DockerProvider || mountedAt(w.Folder, d.local.Mounts) != ""
	w.OwnsFiles = w.Folder == "" || (!mounted && w.State != workspace.Missing)
	return err
}

func (d devpodWorkspace) Start(ctx context.Context, w workspace.Workspace, request workspace.Request) error {
	if err := d.checkTrust(ctx, w, request.Console); err != nil {
		return err
	}
	return d.backend.CLI.Start(ctx, d.record, request.IDE, devpod.KubernetesOptions{}, request.Progress)
}

// checkTrust checks the devcontainer.json before each start, because every `devpod up` reads it again.
func (d devpodWorkspace) checkTrust(ctx context.Context, w workspace.Workspace, console workspace.Console) error {
	folder := d.backend.CLI.Layout(d.record).Project
	if folder == "" {
		return nil
	}
	config, err := devcontainer.FindAndLoad(folder, d.record.DevContainerPath)
	if config == nil {
		return err
	}
	return d.backend.RequireTrust(ctx, w, config, console)
}

// Stop asks DevPod even if the container is down, since its machine may still run.
func (d devpodWorkspace) Stop(ctx context.Context, console workspace.Console) error {
	err := d.backend.CLI.Stop(ctx, d.record.ID, console.Progress)
	if fault.CodeOf(err) == program.Failed {
		if state, _ := d.backend.CLI.MachineState(ctx, d.record.ID); state == devpod.Stopped || state == devpod.NotFound {
			return nil
		}
	}
	return err
}

func (d devpodWorkspace) Remove(ctx context.Context, force bool, console workspace.Console) error {
	if err := d.backend.CLI.Delete(ctx, d.record.ID, force, console.Progress); err != nil {
		return err
	}
	return removeStateVolume(ctx, d.backend.Engine, d.local)
}

func (d devpodWorkspace) EditorCommand(_ workspace.Workspace, ide string) []string {
	return []string{"devpod", "up", d.record.ID, "--ide", ide}
}

// sshContainer is a container that only `devpod ssh` can reach. It implements workspace.Container.
type sshContainer struct{ route devpod.Route }

var devpodStates = map[devpod.State]workspace.State{
	devpod.Running: workspace.Running, devpod.Stopped: workspace.Stopped, devpod.Busy: workspace.Busy, devpod.NotFound: workspace.Missing,
}

// Open succeeds even if the provider fails, because the workspace could otherwise never be deleted.
func (c sshContainer) Open(ctx context.Context, w *workspace.Workspace) error {
	var state devpod.State
	state, w.Unreachable = c.route.CLI.State(ctx, c.route.ID)
	w.State, w.ProjectDir = cmp.Or(devpodStates[state], workspace.Unknown), w.Dir
	w.Guest = sshGuest(c.route, w)
	return context.Cause(ctx)
}

func sshGuest(route devpod.Route, w *workspace.Workspace) guest.Guest {
	return guest.Guest{Route: route, Limits: route.Limits(), User: w.User, Dir: w.Dir, ControlUser: guest.Root, RouteManagesTerminal: true}
}

// StartWithoutHooks has nothing to do, because `devpod ssh` starts a stopped container.
func (sshContainer) StartWithoutHooks(context.Context) error { return nil }

func (sshContainer) Limit(_ context.Context, _ *workspace.Workspace, request *workspace.Request) error {
	request.Agent.MemoryBudget = request.Resources.Memory
	if request.Resources != (workspace.Resources{}) {
		request.Say("The provider sets this container's limits: --memory becomes the agent's budget for commands, and --cpus does nothing.")
	}
	return nil
}

func (sshContainer) MemoryUsed(context.Context) (int64, error) { return 0, nil }

func (c sshContainer) Logs(ctx context.Context, follow bool, stdout, _ io.Writer) error {
	if follow {
		return fault.New(fault.InvalidArgument, "DevPod cannot follow the log of %s", c.route.ID).Next("Leave out --follow.")
	}
	return c.route.CLI.Logs(ctx, c.route.ID, stdout)
}

func (sshContainer) ExitError(context.Context, workspace.Workspace) error { return nil }
