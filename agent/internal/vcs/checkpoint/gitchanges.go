package checkpoint

import (
	"os"
	"path"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/vcs/gitstate"
)

// ownGitChanges leaves out of a scan's changes what an undo must not take back: the news that
// a fetch brings, and the work in a worktree outside the roots. It turns a remote-tracking
// branch that a push has moved into a record of that push.
func (h *History) ownGitChanges(changes []change) []change {
	folders, others := map[string]change{}, map[string]map[string]bool{}
	for _, c := range changes {
		if c.isWholeGitDir() {
			folders[onDisk(c.path)] = c
		}
	}
	own := changes[:0]
	for _, c := range changes {
		dir := onDisk(c.path)
		folder, whole := folders[dir]
		switch gone := whole && !folder.after.exists(); {
		case !c.isGit():
			// The items say what came or went with a git directory, unless it was of a format that has none.
			if whole && !gone && !c.before.exists() || gone && h.index.get(gitPath(dir, gitstate.Head)).exists() && !c.after.exists() {
				continue
			}
		case gone:
			if _, err := os.Lstat(dir + "/HEAD"); err == nil {
				continue // It has only become ignored.
			}
		default:
			common := gitstate.CommonDir(dir)
			if others[common] == nil {
				others[common] = h.othersWork(common)
			}
			_, item := splitGitPath(c.path)
			branch, remote := strings.CutPrefix(item, remotePrefix)
			if remote && !whole && h.wasPushed(dir, item) {
				c = change{path: gitPath(dir, pushPrefix+branch), after: c.after}
			} else if remote && !whole || item == unkeptObjects || others[common][c.path] || others[common][path.Dir(c.path)] {
				continue
			}
		}
		own = append(own, c)
	}
	return own
}

func (h *History) wasPushed(dir, ref string) bool {
	d, err := h.openGitDir(dir, false)
	if err != nil {
		return false
	}
	defer d.Root.Close()
	return d.Pushed(ref)
}

// othersWork returns the paths of the state that belongs to a repository's worktrees outside the
// roots, with the branches that they have checked out.
func (h *History) othersWork(common string) map[string]bool {
	paths := map[string]bool{}
	for _, dir := range gitstate.Within(common) {
		d, err := h.openGitDir(dir, false)
		if err != nil {
			continue
		}
		worktree, branch := d.Worktree(), string(d.ReadRef(gitstate.Head).Data)
		_ = d.Root.Close() // Closing a directory loses no data.
		if worktree == "" || slices.ContainsFunc(h.store.roots, func(root string) bool { return roots.Within(root, worktree) || roots.Within(worktree, root) }) {
			continue
		}
		for _, item := range []string{gitstate.Head, gitstate.Index, gitstate.Operation} {
			paths[gitPath(dir, item)] = true
		}
		if paths[gitPath(dir, "")] = dir != common; branch != "" {
			paths[gitPath(common, branch)] = true
		}
	}
	return paths
}
