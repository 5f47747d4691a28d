package checkpoint

import (
	"context"
	"slices"
	"strconv"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// List returns the steps that are kept, newest first.
func (h *History) List(ctx context.Context) ([]Step, error) {
	if err := h.lockTxUpToDate(ctx); err != nil {
		return nil, unusable(err)
	}
	defer h.unlockTx()
	ids, err := h.store.ids()
	var steps []Step
	for _, id := range slices.Backward(ids) {
		step, whole := h.store.readHead(id)
		if whole && step.Summary == "" {
			step, _, _ = h.readStep(id) // A damaged step is left out.
		}
		if step.Summary != "" {
			steps = append(steps, step)
		}
	}
	return steps, unusable(err)
}

// ParseID reads the id of a checkpoint. The empty text gives 0, for the newest.
func ParseID(text string) (int, error) {
	id, err := strconv.Atoi(text)
	if text != "" && (err != nil || id < 1) {
		return 0, fault.New(fault.InvalidArgument, "%q is not the id of a checkpoint", clip(text)).Next("Give a number from the list of checkpoints.")
	}
	return id, nil
}

// Select reads a client's choice of a step and of paths in it. A link at the
// end of a name is meant itself.
func Select(set *roots.Set, idText string, names []string) (id int, paths []roots.Path, err error) {
	if err := roots.CheckList(names); err != nil {
		return 0, nil, err
	}
	for _, name := range names {
		p, err := set.ResolveEntry(name)
		if err != nil {
			return 0, nil, err
		}
		paths = append(paths, p)
	}
	id, err = ParseID(idText)
	return id, paths, err
}
