package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/trust"
	"bulkhead/hostctl/internal/workspace"
)

// self returns hostctl's own path, as it was installed.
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
	e := a.environment
	limits := program.Limits{Query: e.Timeout, Build: e.BuildTimeout}
	data, err := a.dataDir()
	if err != nil {
		return nil, err
	}
	host := &workspace.Host{
		Limits: limits, LockDir: filepath.Join(data, "locks"), Trust: trust.Store{Dir: filepath.Join(data, "trust")},
		Clones: clone.Store{Dir: filepath.Join(data, "clones"), Git: clone.Git{Limits: limits}},
	}
	if host.Bundle, err = a.bundle(); err != nil {
		return nil, err
	}
	if host.Docker, err = docker.Open(e.DevPodDockerHost, limits); err != nil {
		return nil, err
	}
	if path := program.Find("devcontainer"); path != "" {
		host.Devcontainer = &devcontainer.CLI{Path: path, Limits: limits}
		if host.Docker.Host == e.DevPodDockerHost {
			host.Devcontainer.Env = []string{"DOCKER_HOST=" + e.DevPodDockerHost}
		}
	}
	if path := program.Find(e.DevPod); path != "" && e.DevPod != "none" {
		home, _ := os.UserHomeDir() // Without a home, DevPod has no records to find.
		host.DevPod = &devpod.CLI{
			Path: path, Home: cmp.Or(e.DevPodHome, filepath.Join(home, ".devpod")),
			Provider: e.DevPodProvider, DockerHost: e.DevPodDockerHost, Limits: limits,
		}
	} else if e.DevPod != "devpod" && e.DevPod != "none" {
		return nil, fault.New(program.Unavailable, "there is no devpod at %s", e.DevPod).Next("Correct --devpod or HOSTCTL_DEVPOD.")
	}
	return host, nil
}

// onHost makes a command's body of a function that needs the host.
func (a *app) onHost(run func(ctx context.Context, host *workspace.Host, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		host, err := a.host()
		if err != nil {
			return err
		}
		return run(cmd.Context(), host, args)
	}
}
