package checkpoint

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"bulkhead/internal/fault"
)

// Merged describes a step that stands for a run of old ones, and has the id of the first.
type Merged struct {
	// Last is the id of the last of them, and Began is the time of the first.
	Last  int       `json:"last"`
	Began time.Time `json:"began"`
	// Doubted and OnlyCopies are indexes of the step's changes. They keep those files from
	// being undone without force, as the separate steps did.
	Doubted    []int `json:"doubted,omitempty"`
	OnlyCopies []int `json:"onlyCopies,omitempty"`
}

// LastID is the step's id, or that of the last step that was merged into it.
func (s Step) LastID() int {
	if s.Merged == nil {
		return s.ID
	}
	return s.Merged.Last
}

func (s Step) began() time.Time {
	if s.Merged == nil {
		return s.Time
	}
	return s.Merged.Began
}

func (s Step) mergedFault(what string) fault.Draft {
	return fault.New(fault.NotFound, "%s lies within checkpoints %d to %d (%s to %s), which have been merged into one",
		what, s.ID, s.LastID(), showTime(s.began()), showTime(s.Time))
}

// doubted selects the changes to files that may well be a person's.
func (s Step) doubted(changes []change) map[string]bool {
	if s.Merged != nil {
		return pathsAt(changes, s.Merged.Doubted)
	}
	return pathsWhere(changes, func(c change) bool { return s.Doubt != "" && c.after.exists() && !c.after.isDir() })
}

// onlyCopies selects the files that a step created, if it also destroyed something that
// cannot be restored. After gzip or mv, such a file is the only copy.
func (s Step) onlyCopies(changes []change) map[string]bool {
	if s.Merged != nil {
		return pathsAt(changes, s.Merged.OnlyCopies)
	}
	lost := slices.ContainsFunc(changes, change.losesContent)
	return pathsWhere(changes, func(c change) bool {
		return lost && c.after.isFile() && (!c.before.exists() || c.after.skipReason != covered)
	})
}

func pathsAt(changes []change, indexes []int) map[string]bool {
	paths := map[string]bool{}
	for _, i := range indexes {
		if i >= 0 && i < len(changes) {
			paths[changes[i].path] = true
		}
	}
	return paths
}

// squash returns one step that does what a run of steps did. It writes nothing.
func (h *History) squash(run []Step) (Step, []change, error) {
	first, last := run[0], run[len(run)-1]
	step := Step{
		ID: first.ID, Time: last.Time, Tool: "merged", Subject: fmt.Sprintf("checkpoints %d to %d", first.ID, last.LastID()),
		LongRunning: slices.ContainsFunc(run, Step.mayIncludeOthers), Merged: &Merged{Last: last.LastID(), Began: first.began()},
	}
	var all []change
	latest, doubted, onlyCopies := map[string]int{}, map[string]bool{}, map[string]bool{}
	for _, part := range run {
		_, changes, err := h.store.readChanges(part.ID)
		if err != nil {
			return Step{}, nil, err
		}
		maps.Copy(doubted, part.doubted(changes))
		maps.Copy(onlyCopies, part.onlyCopies(changes))
		for _, c := range changes {
			if i, seen := latest[c.path]; seen && all[i].joins(c) {
				all[i].after = c.after
			} else {
				latest[c.path], all = len(all), append(all, c)
			}
		}
	}
	all = slices.DeleteFunc(all, func(c change) bool { return !c.visible() })
	for i, c := range all {
		if doubted[c.path] {
			step.Merged.Doubted = append(step.Merged.Doubted, i)
		}
		if onlyCopies[c.path] {
			step.Merged.OnlyCopies = append(step.Merged.OnlyCopies, i)
		}
	}
	for id, undone := range undoneBy(run) {
		if id < step.ID {
			step.addUndid(id, undone)
		}
	}
	return step, all, nil
}

// joins reports whether a change and the next one to its path can be stored as one. They
// stay apart if something else changed the path between them, so that a restore still
// finds that conflict, and if only one of them can be undone.
func (c change) joins(next change) bool {
	both := change{c.path, c.before, next.after}
	return c.after.same(next.before) &&
		(!both.visible() || c.undoable() == next.undoable() && both.undoable() == c.undoable() && !next.destroys())
}

// eachContent visits the states whose contents a step has to keep. A merged step needs only
// the first and the last of each path.
func (s Step) eachContent(changes []change, keep func(state)) {
	restorable, last := map[string]bool{}, map[string]int{}
	for i, c := range changes {
		if s.Merged == nil {
			keep(c.before)
			keep(c.after)
			continue
		}
		if !restorable[c.path] {
			keep(c.before)
			restorable[c.path] = c.undoable()
		}
		last[c.path] = i
	}
	for _, i := range last {
		keep(changes[i].after)
	}
}
