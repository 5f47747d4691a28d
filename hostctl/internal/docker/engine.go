// Package docker is the only code that speaks to a Docker engine. It finds the
// engine as the docker command does, bounds every call in time, and turns the
// engine's errors into faults.
package docker

import (
	"context"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/docker/client"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Engine is a Docker engine, which may not be running.
type Engine struct {
	// Host is its address, as DOCKER_HOST would give it.
	Host   string
	api    *client.Client
	config *configfile.ConfigFile
	Limits program.Limits
}

// query makes one call under the short time limit. If it fails, the error reads "Docker could not " + what.
func query[T any](ctx context.Context, e *Engine, what string, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := program.WithTimeout(ctx, e.Limits.Query, "Docker")
	defer cancel()
	answer, err := call(ctx)
	return answer, e.toFault(ctx, what, err)
}

// run is query for a call that returns only an error.
func (e *Engine) run(ctx context.Context, what string, call func(context.Context) error) error {
	_, err := query(ctx, e, what, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}

func (e *Engine) toFault(ctx context.Context, what string, err error) error {
	if err == nil {
		return nil
	}
	cause := strings.TrimRight(strings.TrimPrefix(err.Error(), "Error response from daemon: "), ".\n")
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case program.IsClosedPipe(err):
		return err
	case client.IsErrConnectionFailed(err) && !strings.HasPrefix(e.Host, "unix://") && !strings.HasPrefix(e.Host, "npipe://"):
		return fault.New(program.Unavailable, "the Docker engine at %s cannot be reached: %s", e.Host, strings.Join(strings.Fields(cause), " ")).
			Next("Check that `docker info` works with the same settings.")
	case client.IsErrConnectionFailed(err) && strings.Contains(cause, "permission denied"):
		return fault.New(program.Unavailable, "this user may not use the Docker engine at %s", e.Host).
			Next("Join the group that owns its socket, usually docker, and log in again.")
	case client.IsErrConnectionFailed(err):
		return fault.New(program.Unavailable, "Docker is not running at %s", e.Host).
			Next("Start it, or point DOCKER_HOST or `docker context use` at an engine that is.")
	case errdefs.IsNotFound(err):
		return fault.New(fault.NotFound, "Docker could not %s: %s", what, cause).Next("Check the name.")
	}
	return fault.New(program.Failed, "Docker could not %s: %s", what, cause).Next("Fix that and try again.")
}

// Info is what hostctl needs to know about an engine.
type Info struct {
	Version, Architecture string
	Memory                int64
	LimitsMemory          bool
	// Rootless engines show their user's files as root's inside a container.
	Rootless bool
	// SELinux engines let a container use only those host files that are labelled for it.
	SELinux bool
}

// Info describes the engine.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	info, err := query(ctx, e, "describe itself", e.api.Info)
	return Info{
		Version: info.ServerVersion, Architecture: info.Architecture,
		Memory: info.MemTotal, LimitsMemory: info.MemoryLimit,
		Rootless: slices.Contains(info.SecurityOptions, "name=rootless"),
		SELinux:  slices.Contains(info.SecurityOptions, "name=selinux"),
	}, err
}
