package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/pkg/stdcopy"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// Container is a container as the engine lists it.
type Container struct {
	ID, Name, Image string
	// State is the engine's word: running, exited, paused and so on.
	State  string
	Labels map[string]string
	Mounts []Mount
}

// Mount is a host folder (Source) or a named volume (Volume) in a container.
type Mount struct{ Source, Volume, Target string }

// Details is what only inspecting a container tells.
type Details struct {
	Container
	User, Dir, Network string
	Env                []string
	Resources          Resources
	terminal           bool
}

// Resources are a container's limits. Zero means none, or in a change, as it is.
type Resources struct {
	Memory int64
	CPUs   float64
}

// forEngine allows no swap on top of the memory: a container that swaps stalls
// for minutes where it should have been told that it is out of memory.
func (r Resources) forEngine() container.Resources {
	return container.Resources{Memory: r.Memory, MemorySwap: r.Memory, NanoCPUs: int64(r.CPUs * 1e9)}
}

// RunArgs gives the limits as flags of `docker run`.
func (r Resources) RunArgs() []string {
	var args []string
	if bytes := strconv.FormatInt(r.Memory, 10); r.Memory > 0 {
		args = append(args, "--memory="+bytes, "--memory-swap="+bytes)
	}
	if r.CPUs > 0 {
		args = append(args, "--cpus="+strconv.FormatFloat(r.CPUs, 'f', -1, 64))
	}
	return args
}

func mounts(points []container.MountPoint) []Mount {
	found := make([]Mount, len(points))
	for i, point := range points {
		found[i] = Mount{Volume: point.Name, Target: point.Destination}
		if point.Type == mount.TypeBind {
			found[i].Source = point.Source
		}
	}
	return found
}

// Containers lists every container, running or not, newest first.
func (e *Engine) Containers(ctx context.Context) ([]Container, error) {
	listed, err := ask(ctx, e, "list containers", func(ctx context.Context) ([]container.Summary, error) {
		return e.api.ContainerList(ctx, container.ListOptions{All: true})
	})
	found := make([]Container, len(listed))
	for i, c := range listed {
		found[i] = Container{ID: c.ID, Image: c.Image, State: c.State, Labels: c.Labels, Mounts: mounts(c.Mounts)}
		for _, name := range c.Names {
			// The others, as /web/db, are its aliases in containers that link to it.
			if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
				found[i].Name = name
			}
		}
	}
	return found, err
}

// Inspect describes the container that has this name or id.
func (e *Engine) Inspect(ctx context.Context, id string) (Details, error) {
	c, err := ask(ctx, e, "inspect the container", func(ctx context.Context) (container.InspectResponse, error) {
		return e.api.ContainerInspect(ctx, id)
	})
	if err != nil {
		return Details{}, err
	}
	return Details{
		Container: Container{
			ID: c.ID, Name: strings.TrimPrefix(c.Name, "/"), Image: c.Config.Image,
			State: c.State.Status, Labels: c.Config.Labels, Mounts: mounts(c.Mounts),
		},
		User: c.Config.User, Dir: c.Config.WorkingDir, Env: c.Config.Env, Network: string(c.HostConfig.NetworkMode),
		Resources: Resources{Memory: c.HostConfig.Memory, CPUs: float64(c.HostConfig.NanoCPUs) / 1e9},
		terminal:  c.Config.Tty,
	}, nil
}

// Spec describes a container that holds one host folder.
type Spec struct {
	Name, Hostname, Image, User, Network string
	Folder, Dir                          string
	Command                              []string
	Labels                               map[string]string
	Resources                            Resources
	// Relabel gives the folder's files the SELinux label that containers share.
	Relabel bool
}

// hostConfig mounts the folder with the engine's older syntax only if it must be
// relabelled, which the newer one cannot ask for.
func (s Spec) hostConfig() *container.HostConfig {
	config := &container.HostConfig{Init: new(true), NetworkMode: container.NetworkMode(s.Network), Resources: s.Resources.forEngine()}
	if s.Relabel {
		config.Binds = []string{s.Folder + ":" + s.Dir + ":z"}
	} else {
		config.Mounts = []mount.Mount{{Type: mount.TypeBind, Source: s.Folder, Target: s.Dir}}
	}
	return config
}

// Create makes a container and does not start it. Cancelling ctx does not stop
// it: the engine would finish anyway, and nobody would know what to remove.
func (e *Engine) Create(ctx context.Context, spec Spec) (string, error) {
	created, err := ask(context.WithoutCancel(ctx), e, "create the container", func(ctx context.Context) (container.CreateResponse, error) {
		return e.api.ContainerCreate(ctx, &container.Config{
			Image: spec.Image, Hostname: spec.Hostname, User: spec.User, WorkingDir: spec.Dir,
			Entrypoint: spec.Command, Labels: spec.Labels,
			// The image's check is for the image's command, which does not run.
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		}, spec.hostConfig(), nil, nil, spec.Name)
	})
	return created.ID, err
}

// Start starts a container, or resumes one that is paused.
func (e *Engine) Start(ctx context.Context, c Container) error {
	return e.do(ctx, "start the container", func(ctx context.Context) error {
		if c.State == container.StatePaused {
			return e.api.ContainerUnpause(ctx, c.ID)
		}
		return e.api.ContainerStart(ctx, c.ID, container.StartOptions{})
	})
}

// Wait blocks until a container has stopped.
func (e *Engine) Wait(ctx context.Context, id string) error {
	ctx, cancel := program.Within(ctx, e.limits.Build, "Docker")
	defer cancel()
	stopped, failed := e.api.ContainerWait(ctx, id, container.WaitConditionNotRunning)
	select {
	case <-stopped:
		return nil
	case err := <-failed:
		return e.explain(ctx, "wait for the container", err)
	}
}

// Stop stops a container, allowing a minute for its own shutdown.
func (e *Engine) Stop(ctx context.Context, id string) error {
	ctx, cancel := program.Within(ctx, e.limits.Query+time.Minute, "Docker")
	defer cancel()
	return e.explain(ctx, "stop the container", e.api.ContainerStop(ctx, id, container.StopOptions{}))
}

// Limit changes a container's limits while it runs.
func (e *Engine) Limit(ctx context.Context, id string, resources Resources) error {
	return e.do(ctx, "set the container's limits", func(ctx context.Context) error {
		_, err := e.api.ContainerUpdate(ctx, id, container.UpdateConfig{Resources: resources.forEngine()})
		return err
	})
}

// remove is do for a removal, which is content if the thing has gone already.
func (e *Engine) remove(ctx context.Context, what string, call func(context.Context) error) error {
	if err := e.do(ctx, "remove "+what, call); fault.CodeOf(err) != fault.NotFound {
		return err
	}
	return nil
}

// Remove removes a container, running or not. Its anonymous volumes go too,
// except in a Compose project, where one may be a database's only copy.
func (e *Engine) Remove(ctx context.Context, c Container) error {
	return e.remove(ctx, "the container", func(ctx context.Context) error {
		return e.api.ContainerRemove(ctx, c.ID, container.RemoveOptions{Force: true, RemoveVolumes: c.Project() == ""})
	})
}

// RemoveVolume removes a named volume that no container uses.
func (e *Engine) RemoveVolume(ctx context.Context, name string) error {
	return e.remove(ctx, "the volume "+name, func(ctx context.Context) error { return e.api.VolumeRemove(ctx, name, false) })
}

// MemoryUsed returns the bytes in use, less the file cache that the kernel
// would give up first, as `docker stats` counts them. Podman sends no details of
// the cache, because it has already subtracted it.
func (e *Engine) MemoryUsed(ctx context.Context, id string) (int64, error) {
	stats, err := ask(ctx, e, "measure the container", func(ctx context.Context) (container.StatsResponse, error) {
		answer, err := e.api.ContainerStatsOneShot(ctx, id)
		if err != nil {
			return container.StatsResponse{}, err
		}
		defer answer.Body.Close()
		var stats container.StatsResponse
		err = json.NewDecoder(answer.Body).Decode(&stats)
		return stats, err
	})
	memory := stats.MemoryStats
	cache := cmp.Or(memory.Stats["total_inactive_file"], memory.Stats["inactive_file"])
	return int64(memory.Usage - min(cache, memory.Usage)), err
}

// Logs copies the output of a container's own command.
func (e *Engine) Logs(ctx context.Context, c Details, follow bool, stdout, stderr io.Writer) error {
	limit := e.limits.Query
	if follow {
		limit = 0
	}
	ctx, cancel := program.Within(ctx, limit, "Docker")
	defer cancel()
	logs, err := e.api.ContainerLogs(ctx, c.ID, container.LogsOptions{ShowStdout: true, ShowStderr: true, Follow: follow})
	if err == nil {
		defer logs.Close()
		err = split(logs, c.terminal, stdout, stderr)
	}
	return e.explain(ctx, "read the container's log", err)
}

// split copies the engine's output stream, which holds two unless it comes from a terminal.
func split(from io.Reader, terminal bool, stdout, stderr io.Writer) (err error) {
	if terminal {
		_, err = io.Copy(stdout, from)
	} else {
		_, err = stdcopy.StdCopy(stdout, stderr, from)
	}
	return err
}
