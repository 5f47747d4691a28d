package workspace

import (
	"cmp"
	"context"
	"path"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/internal/fault"
)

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
	if !validOption.MatchString(request.Container) {
		return Report{}, fault.New(fault.InvalidArgument, "%q is not a container's name or id", request.Container).Next("`docker ps` lists them.")
	}
	if request.Root != "" && !path.IsAbs(request.Root) {
		return Report{}, fault.New(fault.InvalidArgument, "the root %q is not an absolute path", request.Root).Next("Give its path inside the container.")
	}
	w, err := h.Engine.Container(ctx, request.Container)
	if err != nil {
		return Report{}, err
	}
	if listed := h.inventory(ctx).where(func(other Workspace) bool { return other.Container == w.Container }); len(listed) > 0 {
		w = listed[0]
	}
	if w, err = open(ctx, w); err != nil {
		return Report{}, err
	}
	if w.State != Running {
		return Report{}, fault.New(NotRunning, "the container %s is not running", w.Container).Next("Start it first.")
	}
	w.Dir, w.User = cmp.Or(request.Root, w.Dir), cmp.Or(request.User, w.User)
	if request.User != "" {
		w.Guest.ControlUser = guest.Root
	}
	request.Agent.Root, request.Agent.User = request.Root, request.User
	status, err := h.EnsureAgent(ctx, w, request.Agent)
	return w.report(&status), err
}
