package checkpoint

import (
	"cmp"
	"slices"
)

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
