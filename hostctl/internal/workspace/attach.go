package workspace

import (
	"cmp"
	"context"
	"path"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
)

func attached(c docker.Container) Workspace {
	w := Workspace{Name: c.Name, Backend: Docker, kind: attachedKind, Source: c.Image}
	w.setContainer(docker.Details{Container: c})
	return w
}

// Attachment says how to add the agent to a container.
type Attachment struct {
	// Container is a container's name or id.
	Container string
	// Root and User default to the container's own.
	Root, User string
	Agent      guest.Settings
}

// Attach adds the agent to a running container, and returns when it answers.
func (h *Host) Attach(ctx context.Context, request Attachment) (Report, error) {
	if !plainOption.MatchString(request.Container) {
		return Report{}, fault.New(fault.InvalidArgument, "%q is not a container's name or id", request.Container).Next("`docker ps` lists them.")
	}
	if request.Root != "" && !path.IsAbs(request.Root) {
		return Report{}, fault.New(fault.InvalidArgument, "the root %q is not an absolute path", request.Root).Next("Give its path inside the container.")
	}
	c, err := h.Docker.Inspect(ctx, request.Container)
	if err != nil {
		return Report{}, err
	}
	w := attached(c.Container)
	if known := h.survey(ctx).where(func(w Workspace) bool { return w.Container == c.Name }); len(known) > 0 {
		w = known[0]
	}
	if w, err = h.open(ctx, w); err != nil {
		return Report{}, err
	}
	if w.State != Running {
		return Report{}, fault.New(NotRunning, "the container %s is not running", c.Name).Next("Start it first.")
	}
	w.Dir, w.User = cmp.Or(request.Root, w.Dir), cmp.Or(request.User, w.User)
	if request.User != "" {
		w.guest.Operator = guest.Root
	}
	request.Agent.Root, request.Agent.User = request.Root, request.User
	status, err := w.guest.Ensure(ctx, h.Bundle, request.Agent)
	return w.report(&status), err
}
