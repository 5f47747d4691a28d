package backend

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/docker/go-units"

	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// container is a container on the local engine. It implements
// workspace.Container for both backends.
type container struct {
	engine *docker.Engine
	// Until Open has run, only the fields that a listing gives are set.
	docker.Details
	metadata devcontainer.Metadata
	// plain means that hostctl made it from a plain image. Its command is the
	// agent, and the image's dev container metadata does not apply to it.
	plain bool
	// hostEnv gives values to the ${localEnv:...} variables in its metadata.
	hostEnv []string
}

// describe copies the container's name and state into w.
func (c *container) describe(w *workspace.Workspace) {
	w.Container = c.Name
	switch c.State {
	case "running":
		w.State = workspace.Running
	case "restarting", "removing":
		w.State = workspace.Busy
	default:
		w.State = workspace.Stopped
	}
}

// Open keeps the user, the folder and the image that the backend has put in w, and fills in the others.
func (c *container) Open(ctx context.Context, w *workspace.Workspace) error {
	details, err := c.engine.Inspect(ctx, c.ID)
	if err != nil {
		return err
	}
	c.Details = details
	c.describe(w)
	w.Dir = cmp.Or(w.Dir, c.Dir)
	if !c.plain {
		scope := devcontainer.Scope{Folder: w.Folder, Dir: w.Dir, ContainerEnv: c.Env, HostEnv: c.hostEnv}
		c.metadata = devcontainer.ReadMetadata(c.Labels[devcontainer.MetadataLabel], scope)
	}
	w.User = cmp.Or(w.User, c.metadata.RemoteUser, c.User, guest.Root)
	w.ProjectDir = cmp.Or(mountedAt(w.Folder, c.Mounts), w.Dir)
	w.Image, w.Network, w.MaxMemory = cmp.Or(w.Image, c.Image), c.Network, c.Resources.Memory
	owner, _ := c.networkOwner(ctx) // If that container has gone, this one does not count as isolated.
	w.Isolated, w.HasStartHook = owner.HasOnlyLoopback(), c.metadata.HasStartHook
	w.Guest = guest.Guest{
		Route: docker.Route{Engine: c.engine, ID: c.ID}, Limits: c.engine.Limits,
		User: w.User, Dir: w.Dir, Env: c.metadata.RemoteEnv, ControlUser: guest.Root,
	}
	if w.User == c.User {
		w.Guest.ControlUser = w.User
	}
	return nil
}

func (c *container) StartWithoutHooks(ctx context.Context) error {
	return c.engine.Start(ctx, c.Container)
}

// Limit also gives the default limit to a container that has none, such as one that Compose or DevPod made.
func (c *container) Limit(ctx context.Context, w *workspace.Workspace, request *workspace.Request) error {
	wanted, has := docker.Resources(request.Resources), c.Resources
	if wanted.Memory == 0 && has.Memory == 0 {
		info, err := c.engine.Info(ctx)
		if err != nil {
			return err
		}
		wanted.Memory = defaultMemory(info, max(request.RequiredMemory, c.metadata.RequiredMemory), request.Console)
	}
	if (wanted.Memory != 0 && wanted.Memory != has.Memory) || (wanted.CPUs != 0 && wanted.CPUs != has.CPUs) {
		if err := c.engine.Limit(ctx, c.ID, wanted); err != nil {
			return err
		}
		if err := c.Open(ctx, w); err != nil {
			return err
		}
	}
	if c.Resources.Memory == 0 {
		request.Say("This engine cannot limit memory, so %s has no limit.", w.Name)
	}
	return nil
}

// defaultMemory is half of the engine's memory and at most 8 GiB, unless the project requires more.
func defaultMemory(info docker.Info, required int64, console workspace.Console) int64 {
	if !info.LimitsMemory {
		return 0
	}
	usual := min(info.Memory/2, 8*units.GiB) / units.MiB * units.MiB
	if required > usual {
		console.Say("The memory limit is %s because hostRequirements.memory asks for that much.", units.BytesSize(float64(required)))
	}
	return max(usual, required)
}

func (c *container) MemoryUsed(ctx context.Context) (int64, error) {
	return c.engine.MemoryUsed(ctx, c.ID)
}

func (c *container) Logs(ctx context.Context, follow bool, stdout, stderr io.Writer) error {
	return c.engine.Logs(ctx, c.Details, follow, stdout, stderr)
}

func (c *container) ExitError(ctx context.Context, w workspace.Workspace) error {
	var log program.Tail
	hasLog := c.Logs(ctx, false, &log, &log) == nil
	// The agent's error counts even if the engine has not yet recorded the exit that follows it.
	if agentErr := guest.ParseAgentError(log.Summary()); hasLog && agentErr != nil && c.plain {
		return agentErr
	}
	if exited := hasLog && c.Open(ctx, &w) == nil && w.State != workspace.Running; !exited {
		return nil
	}
	return fault.New(guest.AgentFailed, "the container of %s exited: %s", w.Name, cmp.Or(log.Summary(), "it printed nothing")).
		Next("Check its image, its memory limit and the agent's flags.")
}

// removeStateVolume removes the volume that the feature gave a container, once that container has gone.
func removeStateVolume(ctx context.Context, engine *docker.Engine, c docker.Container) error {
	for _, mount := range c.Mounts {
		if mount.Target == contract.StateVolume && strings.Contains(mount.Volume, "bulkhead-") {
			return engine.RemoveVolume(ctx, mount.Volume)
		}
	}
	return nil
}
