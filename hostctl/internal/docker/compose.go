package docker

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
)

const (
	projectLabel = "com.docker.compose.project"
	filesLabel   = "com.docker.compose.project.config_files"
	// Compose puts the project's label on images too, and so on every container
	// made from one. This label is on its own containers alone.
	memberLabel = "com.docker.compose.config-hash"
	oneOffLabel = "com.docker.compose.oneoff"
)

// Project names the Compose project that made the container, if one did.
func (c Container) Project() string {
	if c.Labels[memberLabel] == "" {
		return ""
	}
	return c.Labels[projectLabel]
}

// ComposedFrom reports whether Compose made the container from this file.
func (c Container) ComposedFrom(file string) bool {
	return c.Project() != "" && strings.Contains(","+c.Labels[filesLabel]+",", ","+file+",")
}

// OneOff reports whether `compose run` made the container, for a single command.
func (c Container) OneOff() bool { return c.Project() != "" && c.Labels[oneOffLabel] == "True" }

// WithServices returns c and the rest of its Compose project, oldest first.
// Compose makes a service after those that it depends on, so that is also the
// order in which they can start.
func (e *Engine) WithServices(ctx context.Context, c Container) ([]Container, error) {
	if c.Project() == "" {
		return []Container{c}, nil
	}
	all, err := e.Containers(ctx)
	slices.Reverse(all)
	return slices.DeleteFunc(all, func(other Container) bool { return other.Project() != c.Project() }), err
}

// RemoveNetworks removes the networks that Compose made for a project, if none
// of its containers is left.
func (e *Engine) RemoveNetworks(ctx context.Context, project string) error {
	left, err := e.Containers(ctx)
	if err != nil || slices.ContainsFunc(left, func(c Container) bool { return c.Project() == project }) {
		return err
	}
	return e.remove(ctx, "the networks of "+project, func(ctx context.Context) error {
		networks, err := e.api.NetworkList(ctx, network.ListOptions{
			Filters: filters.NewArgs(filters.Arg("label", projectLabel+"="+project)),
		})
		for i := 0; err == nil && i < len(networks); i++ {
			err = e.api.NetworkRemove(ctx, networks[i].ID)
		}
		return err
	})
}
