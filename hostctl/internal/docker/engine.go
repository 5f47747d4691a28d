// Package docker is the only code that speaks to a Docker engine. It finds the
// engine as the docker command does, bounds every call in time, and turns the
// engine's errors into faults.
package docker

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	endpoints "github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// Engine is a Docker engine, which may not be running.
type Engine struct {
	// Host is its address, as DOCKER_HOST would give it.
	Host   string
	api    *client.Client
	config *configfile.ConfigFile
	limits program.Limits
}

// Open picks the engine from DOCKER_HOST, DOCKER_CONTEXT or the current
// context, in that order, and else takes fallback or the system's default.
// It makes no call.
func Open(fallback string, limits program.Limits) (*Engine, error) {
	engine := &Engine{config: config.LoadDefaultConfigFile(io.Discard), limits: limits}
	options, err := engine.locate(fallback)
	if err == nil {
		engine.api, err = client.NewClientWithOpts(options...)
	}
	if err != nil {
		return nil, fault.New(fault.InvalidSetting, "the Docker engine's address is not usable: %w", err).
			Next("Check DOCKER_HOST, DOCKER_CONTEXT and `docker context ls`.")
	}
	return engine, nil
}

func (e *Engine) locate(fallback string) ([]client.Opt, error) {
	host := os.Getenv(client.EnvOverrideHost)
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), e.config.CurrentContext, "default")
	if host != "" || name == "default" {
		e.Host = cmp.Or(host, fallback, client.DefaultDockerHost)
		endpoint := endpoints.Endpoint{EndpointMeta: endpoints.EndpointMeta{Host: e.Host}}
		options, err := endpoint.ClientOpts()
		if strings.HasPrefix(e.Host, "tcp://") {
			options = slices.Insert(options, 0, client.WithTLSClientConfigFromEnv())
		}
		return options, err
	}

	contexts := store.New(config.ContextStoreDir(), store.NewConfig(nil,
		store.EndpointTypeGetter(endpoints.DockerEndpoint, func() any { return &endpoints.EndpointMeta{} })))
	metadata, err := contexts.GetMetadata(name)
	if err != nil {
		return nil, err
	}
	meta, err := endpoints.EndpointFromContext(metadata)
	if err != nil {
		return nil, err
	}
	endpoint, err := endpoints.WithTLSData(contexts, name, meta)
	if err != nil {
		return nil, err
	}
	e.Host = endpoint.Host
	return endpoint.ClientOpts()
}

// ask makes one short call. What is the call's purpose, as in "could not ...".
func ask[T any](ctx context.Context, e *Engine, what string, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := program.Within(ctx, e.limits.Query, "Docker")
	defer cancel()
	answer, err := call(ctx)
	return answer, e.explain(ctx, what, err)
}

// do is ask for a call that has no answer.
func (e *Engine) do(ctx context.Context, what string, call func(context.Context) error) error {
	_, err := ask(ctx, e, what, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}

func (e *Engine) explain(ctx context.Context, what string, err error) error {
	if err == nil {
		return nil
	}
	cause := strings.TrimRight(strings.TrimPrefix(err.Error(), "Error response from daemon: "), ".\n")
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case program.IsClosedPipe(err):
		return err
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
}

// Info describes the engine.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	info, err := ask(ctx, e, "describe itself", e.api.Info)
	return Info{
		Version: info.ServerVersion, Architecture: info.Architecture,
		Memory: info.MemTotal, LimitsMemory: info.MemoryLimit,
		Rootless: slices.Contains(info.SecurityOptions, "name=rootless"),
	}, err
}
