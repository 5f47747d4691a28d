package workspace

import (
	"context"

	"github.com/docker/go-units"

	"bulkhead/hostctl/internal/docker"
)

// defaultMemory is half of the engine's memory and at most 8 GiB, unless the project requires more.
func (r Request) defaultMemory(info docker.Info) int64 {
	const most, mebibyte = 8 << 30, 1 << 20
	if !info.LimitsMemory {
		return 0
	}
	usual := min(info.Memory/2, most) / mebibyte * mebibyte
	if r.requiredMemory > usual {
		r.say("The memory limit is %s because hostRequirements.memory asks for that much.", units.BytesSize(float64(r.requiredMemory)))
	}
	return max(usual, r.requiredMemory)
}

// limit sets the limits that could not be given when the container was made.
// Where none can be set, it gives the request's agent a budget instead.
func (h *Host) limit(ctx context.Context, w Workspace, r *Request) (Workspace, error) {
	wanted := r.Resources
	if w.local == nil {
		if r.Agent.MemoryBudget = wanted.Memory; wanted != (docker.Resources{}) {
			r.say("The provider sets this container's limits: --memory becomes the agent's budget for commands, and --cpus does nothing.")
		}
		return w, nil
	}
	has := w.local.Resources
	if wanted.Memory == 0 && has.Memory == 0 {
		info, err := h.Docker.Info(ctx)
		if err != nil {
			return w, err
		}
		r.requiredMemory = max(r.requiredMemory, w.metadata.RequiredMemory)
		wanted.Memory = r.defaultMemory(info)
	}
	var err error
	if (wanted.Memory != 0 && wanted.Memory != has.Memory) || (wanted.CPUs != 0 && wanted.CPUs != has.CPUs) {
		if err = h.Docker.Limit(ctx, w.local.ID, wanted); err == nil {
			w, err = h.open(ctx, w)
		}
	}
	if err == nil && w.local.Resources.Memory == 0 {
		r.say("This engine cannot limit memory, so %s has no limit.", w.Name)
	}
	return w, err
}
