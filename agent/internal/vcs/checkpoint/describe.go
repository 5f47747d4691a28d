package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/text"
)

const (
	// maxSubject is how many bytes of a command's line are kept.
	maxSubject = 100
	// maxNamed is how many paths a notice names.
	maxNamed = 5
)

// name is how a path is shown. It is relative if there is only one root, and ends in a
// slash if it is a directory. A hidden path is not shown.
func (h *History) name(path string, s state) string {
	if h.hidden(path) {
		return "[a hidden file]"
	}
	if p, ok := h.locate(path); ok && len(h.tops) == 1 {
		path = p.Rel
	}
	if s.isDir() {
		path += "/"
	}
	return text.OneLine(path)
}

func (h *History) hidden(path string) bool {
	p, ok := h.locate(path)
	return !ok || p.Hidden() && !h.options.ShowHidden
}

// unlessHidden returns the path, or "" if it is hidden.
func (h *History) unlessHidden(path string) string {
	if h.hidden(path) {
		return ""
	}
	return path
}

func (h *History) nameOf(c change) string {
	if c.isGit() {
		return h.gitName(c.path)
	}
	if _, inRoots := h.locate(c.path); !inRoots && c.inGitDir() {
		return text.OneLine(c.path + "/")
	}
	if c.before.exists() {
		return h.name(c.path, c.before)
	}
	return h.name(c.path, c.after)
}

// clip makes one short line of a command.
func clip(line string) string {
	if line = strings.Join(strings.Fields(line), " "); len(line) > maxSubject {
		line = line[:text.RuneStart(line, maxSubject)] + "..."
	}
	return text.OneLine(line)
}

func listSome(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// netChanges joins the changes to each path into one, and drops those that cancel out.
func netChanges(changes []change) []change {
	if isNet(changes) { // A step can have too many to copy.
		return changes
	}
	var joined []change
	at := make(map[string]int, len(changes))
	for _, c := range changes {
		if i, seen := at[c.path]; seen {
			joined[i].after = c.after
		} else {
			at[c.path], joined = len(joined), append(joined, c)
		}
	}
	return slices.DeleteFunc(joined, func(c change) bool { return !c.visible() })
}

// isNet reports whether changes are as one scan leaves them: visible, and sorted with each path once.
func isNet(changes []change) bool {
	for i, c := range changes {
		if !c.visible() || i > 0 && changes[i-1].path >= c.path {
			return false
		}
	}
	return true
}

func (c change) verb() string {
	switch {
	case !c.before.exists():
		return "created"
	case !c.after.exists():
		return "deleted"
	}
	return "modified"
}

func (c change) isFolderChange() bool {
	return (c.before.isDir() || !c.before.exists()) && (c.after.isDir() || !c.after.exists())
}

// filesOrFolders picks the changes that a summary counts: those to files, or if there
// are none, those to folders.
func filesOrFolders(changes []change) (picked []*change, noun string) {
	var files, folders []*change
	for i := range changes {
		switch c := &changes[i]; {
		case c.before.same(c.after) || c.isGit():
		case c.isFolderChange():
			folders = append(folders, c)
		default:
			files = append(files, c)
		}
	}
	if len(files) == 0 {
		return folders, "folder"
	}
	return files, "file"
}

// tally counts changes by kind, as in "2 created, 1 deleted".
func tally(changes []*change) string {
	var parts []string
	for _, verb := range []string{"created", "modified", "deleted"} {
		n := 0
		for _, c := range changes {
			if c.verb() == verb {
				n++
			}
		}
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, verb))
		}
	}
	return strings.Join(parts, ", ")
}

// summarize writes a step's line in the list.
func (h *History) summarize(step Step, changes []change) (summary string, namesPaths bool) {
	changes = netChanges(changes)
	picked, noun := filesOrFolders(changes)
	summary = fmt.Sprintf("changed %s: %s", text.Plural(len(picked), noun), tally(picked))
	if len(picked) == 0 && step.Merged != nil {
		summary = "no net change"
	}
	if namesPaths = len(picked) > 0 && len(picked) <= 2; namesPaths {
		parts := make([]string, len(picked))
		for i, c := range picked {
			parts[i] = c.verb() + " " + clip(h.nameOf(*c))
		}
		summary = strings.Join(parts, ", ")
	}
	switch {
	case !slices.ContainsFunc(changes, change.isGit):
	case len(picked) > 0:
		summary += ", and git's state"
	default:
		summary, namesPaths = listSome(h.gitLines(changes)), true
	}
	if step.Subject != "" {
		summary = fmt.Sprintf("%s (%s)", step.Subject, summary)
	}
	if step.Doubt != "" {
		summary += " [" + string(step.Doubt) + "]"
	}
	return summary, namesPaths
}
