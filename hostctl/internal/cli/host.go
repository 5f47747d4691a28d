package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/backend"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/network"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/trust"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// self returns the path of hostctl's executable, with links resolved.
func self() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (a *app) bundle() (guest.Bundle, error) {
	path, err := self()
	return guest.Bundle{Dir: filepath.Join(filepath.Dir(path), "..", "lib", "bulkhead"), Override: a.environment.Agent}, err
}

// host finds this machine's tools. It runs none of them.
func (a *app) host() (*workspace.Host, error) {
	limits := program.Limits{Query: a.environment.Timeout, Build: a.environment.BuildTimeout}
	data, err := a.dataDir()
	if err != nil {
		return nil, err
	}
	shared := workspace.Shared{
		Limits: limits, LockDir: filepath.Join(data, "locks"), SettingsDir: filepath.Join(data, "settings"), Trust: trust.Store{Dir: filepath.Join(data, "trust")},
		Clones: clone.Store{Dir: filepath.Join(data, "clones"), Git: clone.Git{Limits: limits}}, Networks: network.Store{Dir: filepath.Join(data, "networks")},
	}
	if shared.Bundle, err = a.bundle(); err != nil {
		return nil, err
	}
	return a.withBackends(shared)
}

// installedBackends makes a host that has the Docker and DevPod backends.
func (a *app) installedBackends(shared workspace.Shared) (*workspace.Host, error) {
	e := a.environment
	engine, err := docker.Open(e.DevPodDockerHost, shared.Limits)
	if err != nil {
		return nil, err
	}
	if path := program.Find("devcontainer"); path != "" {
		shared.Devcontainer = &devcontainer.CLI{Path: path, Limits: shared.Limits}
		if engine.Host == e.DevPodDockerHost {
			shared.Devcontainer.Env = []string{"DOCKER_HOST=" + e.DevPodDockerHost}
		}
	}
	a.docker = backend.Docker{Shared: shared, Engine: engine}
	a.devpod = backend.DevPod{Shared: shared, Engine: engine, Kubectl: program.Find(e.Kubectl)}
	if a.devpod.Kubectl == "" && e.Kubectl != "kubectl" {
		return nil, fault.New(program.Unavailable, "there is no kubectl at %s", e.Kubectl).Next("Correct --kubectl or HOSTCTL_KUBECTL.")
	}
	if path := program.Find(e.DevPod); path != "" && e.DevPod != "none" {
		home, _ := os.UserHomeDir() // Without a home, DevPod has no records to find.
		a.devpod.CLI = &devpod.CLI{
			Path: path, Home: cmp.Or(e.DevPodHome, filepath.Join(home, ".devpod")),
			Provider: e.DevPodProvider, DockerHost: e.DevPodDockerHost, Limits: shared.Limits,
		}
		a.backendFlags = map[string][]string{backend.DevPodName: slices.Concat(flagIfSet("devpod", path), flagIfSet("devpod-home", e.DevPodHome))}
	} else if e.DevPod != "devpod" && e.DevPod != "none" {
		return nil, fault.New(program.Unavailable, "there is no devpod at %s", e.DevPod).Next("Correct --devpod or HOSTCTL_DEVPOD.")
	}
	return &workspace.Host{Shared: shared, Backends: []workspace.Backend{a.docker, a.devpod}, Engine: a.docker}, nil
}

func flagIfSet(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{"--" + name + "=" + value}
}

// withHost turns a function that needs the host into a cobra command's RunE.
func (a *app) withHost(run func(ctx context.Context, host *workspace.Host, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		host, err := a.host()
		if err != nil {
			return err
		}
		return run(cmd.Context(), host, args)
	}
}
