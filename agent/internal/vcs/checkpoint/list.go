package checkpoint

import (
	"context"
	"slices"
)

// List returns the steps that are kept, newest first.
func (h *History) List(ctx context.Context) ([]Step, error) {
	if err := h.lockTxUpToDate(ctx); err != nil {
		return nil, unusable(err)
	}
	defer h.unlockTx()
	heads, err := h.store.heads()
	undone := undoneBy(heads)
	var steps []Step
	for _, step := range slices.Backward(heads) {
		if step.Summary == "" {
			step, _, _ = h.readStep(step.ID) // A damaged step is left out.
		}
		if step.Undone = undone[step.ID]; step.Summary != "" {
			steps = append(steps, step)
		}
	}
	return steps, unusable(err)
}

// FileNames names the files that a step changed, or its folders if it changed no file. It takes
// no lock, and gives none for a step that is damaged or no longer kept.
func (h *History) FileNames(id int) (names []string) {
	_, changes, _ := h.store.readChanges(id)
	picked, _ := filesOrFolders(netChanges(changes))
	for _, c := range picked {
		names = append(names, h.nameOf(*c))
	}
	return names
}
