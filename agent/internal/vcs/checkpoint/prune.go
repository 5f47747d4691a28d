package checkpoint

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sort"

	"github.com/go-git/go-git/v5/plumbing"

	"bulkhead/internal/fault"
)

// oldSteps is how many steps are kept before the newest Options.MaxSteps, unless marks
// need more.
const oldSteps = 50

// prune merges old steps, and then newer ones until the history fits beside the snapshot,
// whose objects are live. It adds the objects of the steps to live.
func (h *History) prune(live map[plumbing.Hash]bool) error {
	steps, err := h.dropUnreachable()
	if err != nil || len(steps) == 0 {
		return err
	}
	if old := len(steps) - h.options.MaxSteps; old > oldSteps {
		if steps, err = h.mergeOldest(steps, old, oldSteps, true); err != nil {
			return err
		}
	}
	room := h.options.MaxBytes - sweepAtUnits*h.objects.gcCounter.unit // The rest is for the steps until the next sweep.
	for tight := false; ; tight = true {
		used := usage{History: h, snapshot: live, own: map[plumbing.Hash]bool{}}
		for _, step := range steps {
			if err := used.add(h.store.readChanges(step.ID)); err != nil {
				return err
			}
		}
		switch older := len(steps) - 1; {
		case used.bytes <= room || older == 0:
			maps.Copy(live, used.own)
			return nil
		case !tight:
			steps, err = h.dropWhatCannotFit(steps, live, room)
		case older == 1:
			steps, err = steps[1:], h.drop(steps[0].ID)
		default:
			steps, err = h.mergeOldest(steps, older, older*3/4, false)
		}
		if err = cmp.Or(err, h.sweepLife.Err()); err != nil {
			return err
		}
	}
}

// usage adds up what some steps take on disk beside the snapshot.
type usage struct {
	*History
	snapshot, own map[plumbing.Hash]bool
	bytes         int64
}

func (u *usage) add(step Step, changes []change, err error) error {
	if fault.CodeOf(err) == Unusable {
		return nil // A damaged step refers to no object.
	}
	u.bytes += int64(len(step.encodeHead()) + frameHead)
	for _, c := range changes {
		u.bytes += int64(c.encodedSize())
	}
	step.eachContent(changes, func(s state) {
		if s.stored() && !u.snapshot[s.hash] && !u.own[s.hash] {
			u.own[s.hash] = true
			u.bytes += u.objects.size(s.hash)
		}
	})
	return err
}

// dropUnreachable returns the steps. It first removes the files that a killed merge left,
// and the steps up to a damaged one, past which no restore can go.
func (h *History) dropUnreachable() ([]Step, error) {
	steps, err := h.store.heads()
	if err != nil {
		return nil, err
	}
	for i := len(steps) - 2; i >= 0; i-- {
		if _, _, err := h.store.readChanges(steps[i].ID); fault.CodeOf(err) == Unusable {
			steps = steps[i+1:]
			break
		}
	}
	ids, err := h.store.ids()
	kept := idsOf(steps)
	return steps, errors.Join(err, h.drop(slices.DeleteFunc(ids, func(id int) bool { return slices.Contains(kept, id) })...))
}

// dropWhatCannotFit drops the oldest steps if the history would be too large even with all
// but the newest step merged into one.
func (h *History) dropWhatCannotFit(steps []Step, snapshot map[plumbing.Hash]bool, room int64) ([]Step, error) {
	last := len(steps) - 1
	var failure error
	fitsFrom := func(first int) bool {
		used := usage{History: h, snapshot: snapshot, own: map[plumbing.Hash]bool{}}
		failure = cmp.Or(failure, used.add(h.squash(steps[first:last])), used.add(h.store.readChanges(steps[last].ID)))
		return used.bytes <= room
	}
	if fitsFrom(0) {
		return steps, failure
	}
	first := sort.Search(last, fitsFrom)
	if failure != nil {
		return nil, failure
	}
	return steps[first:], h.drop(idsOf(steps[:first])...)
}

// mergeOldest merges the first n steps into as few as target, and returns all the steps.
func (h *History) mergeOldest(steps []Step, n, target int, keepMarks bool) (merged []Step, err error) {
	for _, run := range groupSteps(steps[:n], target, steps[len(steps)-1].ID, h.Marks(), keepMarks) {
		step := run[0]
		if len(run) > 1 {
			if step, err = h.replaceRun(run); err != nil {
				return nil, err
			}
		}
		merged = append(merged, step)
	}
	return append(merged, steps[n:]...), nil
}

// replaceRun writes the merged step before it removes the others. Readers skip any that a
// kill leaves.
func (h *History) replaceRun(run []Step) (Step, error) {
	step, changes, err := h.squash(run)
	if err = cmp.Or(err, h.sweepLife.Err()); err == nil {
		err = h.writeStep(step, changes)
	}
	if err == nil {
		err = h.drop(idsOf(run[1:])...)
	}
	return step, err
}

// groupSteps divides steps into target runs. It joins first the neighbours that are
// shortest for their age, so the history gets coarser toward its start. A mark's point
// goes last, and a person's mark after a client's. With keepMarks they stay, even if that
// leaves more runs.
func groupSteps(steps []Step, target, newestID int, marks []Mark, keepMarks bool) [][]Step {
	rank := map[int]int{}
	for _, mark := range marks {
		if rank[mark.After] = max(rank[mark.After], 1); mark.Client == "" {
			rank[mark.After] = 2
		}
	}
	runs := slices.Collect(slices.Chunk(steps, 1))
	lastID := func(i int) int { return runs[i][len(runs[i])-1].LastID() }
	cost := func(i int) float64 { return float64(lastID(i+1)-runs[i][0].ID+1) / float64(newestID-runs[i][0].ID) }
	for len(runs) > max(target, 1) {
		best := 0
		for i := range len(runs) - 1 {
			if cmp.Or(cmp.Compare(rank[lastID(i)], rank[lastID(best)]), cmp.Compare(cost(i), cost(best))) < 0 {
				best = i
			}
		}
		if rank[lastID(best)] > 0 {
			if keepMarks || len(runs) < len(steps) {
				break
			}
			target = len(runs) - 1 // Give up one mark at a time.
		}
		runs = slices.Replace(runs, best, best+2, slices.Concat(runs[best], runs[best+1]))
	}
	return runs
}

// drop removes steps in the order given. Oldest first, a kill leaves no hole in the history.
func (h *History) drop(ids ...int) error {
	for _, id := range ids {
		if err := os.Remove(h.store.stepPath(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
