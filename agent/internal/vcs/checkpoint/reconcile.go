package checkpoint

import "slices"

// reconcile leaves in found just the differences between the scan and the index. It needs
// txLock.
func (s *scan) reconcile() {
	if s.index.entries.size == 0 && len(s.index.touched) == 0 {
		return // All of a first snapshot is new.
	}
	for path := range s.scope.all {
		s.noteIfGone(path, s.index.entries.get(path))
	}
	for dir := range s.listed {
		s.noteGoneIn(dir)
	}
	for path, e := range s.found.all {
		if !e.isDir() || e.isSkippedDir() {
			s.noteGoneIn(path)
		}
	}
	if s.scope.hasEverything() {
		for path, e := range s.index.entries.all {
			s.noteIfGone(path, e)
		}
	}
	for path, e := range s.found.all {
		if e.state == s.index.get(path) || s.index.touched.has(path, overtaken) {
			s.found.remove(path)
		}
	}
}

// lostEntry is shared by all the paths that a scan has lost, and is never changed.
var lostEntry = &entry{}

// noteIfGone notes the loss of an entry that the scan would have seen, and of all below it.
func (s *scan) noteIfGone(path string, e *entry) {
	if e != nil && e.seenInScan != s.serial {
		e.seenInScan = s.serial
		s.found.set(path, lostEntry)
		s.noteGoneIn(path)
	}
}

func (s *scan) noteGoneIn(dir string) {
	for path, e := range s.index.entries.in(dir) {
		s.noteIfGone(path, e)
	}
}

// changes lists what the scan found changed in the workspace, after reconcile.
func (s *scan) changes() []change {
	updates := make([]change, 0, s.found.size)
	for path, e := range s.found.all {
		updates = append(updates, change{path, s.index.get(path), e.state})
	}
	return s.ownGitChanges(s.realChanges(updates))
}

// realChanges picks the updates of the index that are changes to the workspace. An
// entry that was only added to the index or dropped from it, because its directory
// became covered or skipped, is not one. It reuses the memory of updates.
func (h *History) realChanges(updates []change) []change {
	skipped := pathsWhere(updates, func(u change) bool { return u.after.isSkippedDir() })
	changes := slices.DeleteFunc(updates, func(u change) bool {
		p, ok := h.locate(u.path)
		return !u.visible() || !u.inGitDir() && !u.isGit() && (!ok || !h.index.knows(u.path, p.Root.Dir) || isBelow(skipped, u.path))
	})
	sortByPath(changes)
	return changes
}
