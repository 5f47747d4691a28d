package checkpoint

import (
	"cmp"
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

// Undone says how much of a step has been taken back. It is empty if nothing has.
type Undone string

// A step is partly undone if the restore left some of its covered paths as they were.
const (
	WhollyUndone Undone = "undone"
	PartlyUndone Undone = "partly undone"
)

// undoneBy gives the steps that the restores among steps have taken back, by id. A restore
// that was itself undone does not count.
func undoneBy(steps []Step) map[int]Undone {
	undone := map[int]Undone{}
	for _, step := range slices.Backward(steps) {
		if undone[step.ID] == WhollyUndone {
			continue
		}
		for _, id := range slices.Concat(step.Undid, step.UndidPartly) {
			undone[id] = cmp.Or(undone[id], PartlyUndone)
		}
		if undone[step.ID] == "" {
			for _, id := range step.Undid {
				undone[id] = WhollyUndone
			}
		}
	}
	return undone
}

func (s *Step) addUndid(id int, how Undone) {
	if how == WhollyUndone {
		s.Undid = append(s.Undid, id)
	} else {
		s.UndidPartly = append(s.UndidPartly, id)
	}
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
// end of a name is meant itself. A name may be a glob.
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
