package checkpoint

import (
	"fmt"
	"path/filepath"
	"strings"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/vcs/gitstate"
)

// gitName is how an item is shown. It names the repository unless that is the first root's.
func (h *History) gitName(path string) string {
	dir, item := splitGitPath(path)
	what := map[string]string{
		"": "directory", gitstate.Operation: "merge or rebase in progress", gitstate.Settings: "config and hooks",
		lfsFiles: "LFS files", unknownFormat: "state in reftable or SHA-256 format",
	}[item]
	if what == "" {
		what = strings.NewReplacer(branchPrefix, "branch ", "refs/tags/", "tag ").Replace(item)
	}
	name := "git's " + text.OneLine(what)
	switch _, inRoots := h.locate(dir); {
	case inRoots && h.hidden(dir):
		return h.name(dir, state{})
	case inRoots && dir != h.tops[0].Abs+"/.git":
		return name + " in " + h.name(strings.TrimSuffix(dir, "/.git"), state{})
	}
	return name
}

// gitNames names the changes to git's state that can be undone. A repository that comes or
// goes is named as a whole.
func (h *History) gitNames(changes []change) (names []string) {
	whole := pathsWhere(changes, change.isWholeGitDir)
	for _, c := range changes {
		if c.movesGit() && !whole[filepath.Dir(c.path)] {
			names = append(names, h.gitName(c.path))
		}
	}
	return names
}

// gitLines describes each change to git's state, for a diff.
func (h *History) gitLines(changes []change) (lines []string) {
	whole := pathsWhere(changes, change.isWholeGitDir)
	for _, c := range changes {
		line := c.verb() + " " + h.gitName(c.path)
		switch {
		case !c.isGit() || whole[filepath.Dir(c.path)]:
			continue
		case !c.undoable():
			line = "not covered: " + h.skippedLine(c).String()
		case c.before.mode == refMode && c.after.mode == refMode:
			line += fmt.Sprintf(" (%.7s to %.7s)", c.before.hash, c.after.hash)
		}
		lines = append(lines, line)
	}
	return lines
}
