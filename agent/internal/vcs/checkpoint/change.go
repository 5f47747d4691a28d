package checkpoint

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// change is what a step did to one path.
type change struct {
	path          string
	before, after state
}

// pair joins two readings of some paths, sorted by path. It includes those that are the same in both.
func pair(before, after tree) []change {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	paths = slices.Compact(paths)
	pairs := make([]change, len(paths))
	for i, path := range paths {
		pairs[i] = change{path, before[path], after[path]}
	}
	return pairs
}

// changesAmong picks the pairs that are changes. It reuses their memory.
func changesAmong(pairs []change) []change {
	skipped := pathsWhere(pairs, func(c change) bool { return c.before.isSkippedDir() || c.after.isSkippedDir() })
	return slices.DeleteFunc(pairs, func(c change) bool { return c.before.same(c.after) || isBelow(skipped, c.path) })
}

func sortByPath(changes []change) {
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
}

// undoable reports whether the earlier state can be brought back. A new entry that is
// not covered is never removed, since it may be the only copy of something that was
// moved.
func (c change) undoable() bool {
	switch {
	case c.isPush():
		return false
	case c.before.isDir() && c.after.isDir():
		return c.before.mode != c.after.mode
	case !c.before.exists():
		return c.after.skipReason == covered
	}
	return c.before.skipReason == covered
}

// uncovered reports whether the change is one to files that cannot be undone.
func (c change) uncovered() bool { return !c.undoable() && !c.inGitDir() }

// destroys reports whether something that was not covered is gone.
func (c change) destroys() bool {
	return c.before.skipReason != covered && c.before.kind() != c.after.kind()
}

// ignoredDirChanged reports whether an ignored folder gained or lost a direct entry. A
// scan sees nothing deeper in it.
func (c change) ignoredDirChanged() bool {
	return c.before.isDir() && c.after.isDir() && c.before.modified != c.after.modified &&
		(c.before.skipReason == ignoredFolder || c.after.skipReason == ignoredFolder)
}

// visible reports whether there is anything to say about the change.
func (c change) visible() bool {
	return !c.before.same(c.after) || c.ignoredDirChanged() || c.inGitDir() && c.before.hash != c.after.hash
}

// awaitsRoom reports whether only the full disk is in the way of undoing the
// change: a restore overwrites nothing that it cannot save.
func (c change) awaitsRoom() bool { return c.undoable() && c.after.skipReason == unsaved }

// skipReason is why the change is not undoable.
func (c change) skipReason() skipReason {
	if c.before.skipReason != covered {
		return c.before.skipReason
	}
	return c.after.skipReason
}

func (c change) losesContent() bool { return c.destroys() && c.before.skipReason != special }

func pathsWhere(changes []change, picks func(change) bool) map[string]bool {
	paths := map[string]bool{}
	for _, c := range changes {
		if picks(c) {
			paths[c.path] = true
		}
	}
	return paths
}

// pathsOf yields the path of each change.
func pathsOf(changes []change) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, c := range changes {
			if !yield(c.path) {
				return
			}
		}
	}
}
