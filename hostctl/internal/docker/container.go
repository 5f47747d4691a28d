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

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Container is a container as the engine lists it.
type Container struct {
	ID, Name, Image string
	// State is the engine's own term, such as running, exited or paused.
	State  string
	Labels map[string]string
	Mounts []Mount
}

// Mount is a host folder (Source) or a named volume (Volume) in a container.
type Mount struct{ Source, Volume, Target string }

// Details is a container with the fields that only Inspect returns.
type Details struct {
	Container
	User, Dir, Network string
	Env                []string
	Resources          Resources
	ImageID            string
	// HostAccess names a setting with which root in it can reach the host, or is "".
	HostAccess string
	networks   []string
	terminal   bool
}

// Resources are a container's limits. Zero means no limit, or in Limit, no change.
type Resources struct {
	Memory int64
	CPUs   float64
}

// forEngine converts the limits, and allows no swap. A container that swaps stalls for
// minutes, which is worse than running out of memory.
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
	listed, err := query(ctx, e, "list containers", func(ctx context.Context) ([]container.Summary, error) {
		return e.api.ContainerList(ctx, container.ListOptions{All: true})
	})
	found := make([]Container, len(listed))
	for i, c := range listed {
		found[i] = Container{ID: c.ID, Image: c.Image, State: c.State, Labels: c.Labels, Mounts: mounts(c.Mounts)}
		for _, name := range c.Names {
			// A name such as /web/db is only an alias in a container that links to this one.
			if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
				found[i].Name = name
			}
		}
	}
	return found, err
}

// Inspect describes the container that has this name or id.
func (e *Engine) Inspect(ctx context.Context, id string) (Details, error) {
	c, err := query(ctx, e, "inspect the container", func(ctx context.Context) (container.InspectResponse, error) {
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
		ImageID:   c.Image, HostAccess: hostAccess(c.HostConfig), networks: networksOf(c), terminal: c.Config.Tty,
	}, nil
}

// Spec describes a container that holds at most one host folder.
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
	} else if s.Folder != "" {
		config.Mounts = []mount.Mount{{Type: mount.TypeBind, Source: s.Folder, Target: s.Dir}}
	}
	return config
}

// Create makes a container and does not start it. It ignores the cancellation of ctx: the
// engine would finish anyway, and the caller needs the id to remove the container.
func (e *Engine) Create(ctx context.Context, spec Spec) (string, error) {
	created, err := query(context.WithoutCancel(ctx), e, "create the container", func(ctx context.Context) (container.CreateResponse, error) {
		return e.api.ContainerCreate(ctx, &container.Config{
			Image: spec.Image, Hostname: spec.Hostname, User: spec.User, WorkingDir: spec.Dir,
			Entrypoint: spec.Command, Labels: spec.Labels,
			// The image's health check is off, because the image's own command does not run.
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		}, spec.hostConfig(), nil, nil, spec.Name)
	})
	return created.ID, err
}

// Start starts a container, or resumes one that is paused.
func (e *Engine) Start(ctx context.Context, c Container) error {
	return e.run(ctx, "start the container", func(ctx context.Context) error {
		if c.State == container.StatePaused {
			return e.api.ContainerUnpause(ctx, c.ID)
		}
		return e.api.ContainerStart(ctx, c.ID, container.StartOptions{})
	})
}

// Wait blocks until a container has stopped.
func (e *Engine) Wait(ctx context.Context, id string) error {
	ctx, cancel := program.WithTimeout(ctx, e.Limits.Build, "Docker")
	defer cancel()
	stopped, failed := e.api.ContainerWait(ctx, id, container.WaitConditionNotRunning)
	select {
	case <-stopped:
		return nil
	case err := <-failed:
		return e.toFault(ctx, "wait for the container", err)
	}
}

// Stop stops a container, allowing a minute for its own shutdown.
func (e *Engine) Stop(ctx context.Context, id string) error {
	ctx, cancel := program.WithTimeout(ctx, e.Limits.Query+time.Minute, "Docker")
	defer cancel()
	return e.toFault(ctx, "stop the container", e.api.ContainerStop(ctx, id, container.StopOptions{}))
}

// Limit changes a container's limits while it runs.
func (e *Engine) Limit(ctx context.Context, id string, resources Resources) error {
	return e.run(ctx, "set the container's limits", func(ctx context.Context) error {
		_, err := e.api.ContainerUpdate(ctx, id, container.UpdateConfig{Resources: resources.forEngine()})
		return err
	})
}

// remove runs a removal, and counts it as a success if the thing has already gone.
func (e *Engine) remove(ctx context.Context, what string, call func(context.Context) error) error {
	if err := e.run(ctx, "remove "+what, call); fault.CodeOf(err) != fault.NotFound {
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
	stats, err := query(ctx, e, "measure the container", func(ctx context.Context) (container.StatsResponse, error) {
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
	limit := e.Limits.Query
	if follow {
		limit = 0
	}
	ctx, cancel := program.WithTimeout(ctx, limit, "Docker")
	defer cancel()
	logs, err := e.api.ContainerLogs(ctx, c.ID, container.LogsOptions{ShowStdout: true, ShowStderr: true, Follow: follow})
	if err == nil {
		defer logs.Close()
		err = demultiplex(logs, c.terminal, stdout, stderr)
	}
	return e.toFault(ctx, "read the container's log", err)
}

// demultiplex splits the engine's stream into standard output and standard error. A terminal's
// stream is only the first.
func demultiplex(from io.Reader, terminal bool, stdout, stderr io.Writer) (err error) {
	if terminal {
		_, err = io.Copy(stdout, from)
	} else {
		_, err = stdcopy.StdCopy(stdout, stderr, from)
	}
	return err
}
