package checkpoint

import (
	"context"
	"maps"
	"slices"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/vcs/gitstate"
)

// Changes is the net change of the steps since a point. It holds no contents, and no lock.
type Changes struct {
	// Steps are all those since the point, oldest first.
	Steps []Step
	// Files are sorted by path. Folders are among them.
	Files []FileChange

	// Git has a line for each change to git's own state.
	Git []string

	chosen selection
}

// FileChange is the net change to one path.
type FileChange struct {
	// Name is the path as it may be shown. Path is absolute, and empty if the file is hidden.
	Name, Path string
	// Verb is "created", "modified" or "deleted".
	Verb     string
	IsFolder bool
	// Steps are the ids of those that touched the path, oldest first.
	Steps []int

	history *History
	change  change
}

// LineCount is the size of a change. If Why is set, it says why lines were not counted.
type LineCount struct {
	Added, Removed int
	Why            string
}

// Changes returns the net change since a point. Paths, if any, choose the files as for a
// restore.
func (h *History) Changes(ctx context.Context, since Point, paths []roots.Path) (*Changes, error) {
	return h.changesOf(ctx, paths, func() ([]Step, error) { return h.stepsAfter(since) })
}

// StepChanges returns what one step changed. The id 0 is the newest step.
func (h *History) StepChanges(ctx context.Context, id int, paths []roots.Path) (*Changes, error) {
	return h.changesOf(ctx, paths, func() ([]Step, error) {
		steps, err := h.store.stepsFrom(id)
		return steps[:min(1, len(steps))], err
	})
}

// changesOf returns the net change of the steps that pick returns while txLock is held.
func (h *History) changesOf(ctx context.Context, paths []roots.Path, pick func() ([]Step, error)) (*Changes, error) {
	if err := h.lockTxUpToDate(ctx); err != nil {
		return nil, unusable(err)
	}
	defer h.unlockTx()
	steps, err := pick()
	if err != nil {
		return nil, unusable(err)
	}
	net, touched := map[string]change{}, map[string][]int{}
	for i := range steps {
		var changes []change
		if steps[i], changes, err = h.readStep(steps[i].ID); err != nil {
			return nil, unusable(err)
		}
		for _, c := range changes {
			if newest(touched[c.path]) != steps[i].ID {
				touched[c.path] = append(touched[c.path], steps[i].ID)
			}
			if earlier, seen := net[c.path]; seen {
				c.before = earlier.before
			}
			net[c.path] = c
		}
	}
	all := slices.DeleteFunc(slices.Collect(maps.Values(net)), func(c change) bool { return !c.visible() })
	sortByPath(all)
	result := &Changes{Steps: steps}
	if result.chosen, _, err = h.choose(paths, pathsOf(all)); err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(c change) bool { return !result.chosen.has(c.path) })
	result.Git = h.gitLines(all)
	for _, c := range all {
		// A git directory's own entry would only repeat the line on its config and hooks.
		if _, settingsChanged := net[gitPath(c.path, gitstate.Settings)]; c.isGit() || settingsChanged && c.inGitDir() {
			continue
		}
		result.Files = append(result.Files, FileChange{
			Name: h.nameOf(c), Path: h.unlessHidden(c.path), Verb: c.verb(), IsFolder: c.isFolderChange(), Steps: touched[c.path], history: h, change: c,
		})
	}
	return result, nil
}

// Diff returns a line that names the change, and then the whole of its unified diff, if it
// has one that may be shown.
func (f FileChange) Diff() string { return f.history.diffOf(f.change) }

// Lines reads both versions of the file, and counts the lines that differ.
func (f FileChange) Lines() (count LineCount) {
	h, c := f.history, f.change
	switch {
	case !c.undoable():
		return LineCount{Why: "not covered: " + c.skipReason().String()}
	case !h.mayShow(c.path):
		return LineCount{Why: notShown}
	case c.before.hash == c.after.hash:
		return count
	}
	h.diffing.Lock()
	defer h.diffing.Unlock()
	before, after, why := h.textsOf(c)
	for _, edit := range lineEdits(before, after) {
		count.Added += text.CountLines(edit.New)
		count.Removed += text.CountLines(before[edit.Start:edit.End])
	}
	count.Why = why
	return count
}
