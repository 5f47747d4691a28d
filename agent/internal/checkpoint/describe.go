package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"bulkhead/agent/internal/text"
)

const (
	// maxSubject is how many bytes of a command's line are kept.
	maxSubject = 100
	// maxNamed is how many paths a notice names.
	maxNamed = 5
)

// name is how a path is shown: from the root if there is only one, with a
// slash if it is a directory, and not at all if it is hidden.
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

func (h *History) nameOf(c change) string {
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

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func some(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// net joins the changes to each path into one, and drops those that cancel out.
func net(changes []change) []change {
	var joined []change
	at := make(map[string]int, len(changes))
	for _, c := range changes {
		if i, seen := at[c.path]; seen {
			joined[i].after = c.after
		} else {
			at[c.path], joined = len(joined), append(joined, c)
		}
	}
	return slices.DeleteFunc(joined, func(c change) bool { return c.before.same(c.after) && !c.stirs() && !c.rewires() })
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

func (c change) onFolder() bool {
	return (c.before.isDir() || !c.before.exists()) && (c.after.isDir() || !c.after.exists())
}

// counted picks the changes to files, or where there are none, to folders.
func counted(changes []change) (picked []change, noun string) {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.before.same(c.after) })
	if picked = slices.DeleteFunc(slices.Clone(changes), change.onFolder); len(picked) > 0 {
		return picked, "file"
	}
	return changes, "folder"
}

// tally reads "2 created, 1 deleted".
func tally(changes []change) string {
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
	changes, noun := counted(net(changes))
	summary = fmt.Sprintf("changed %s: %s", count(len(changes), noun), tally(changes))
	if namesPaths = len(changes) > 0 && len(changes) <= 2; namesPaths {
		parts := make([]string, len(changes))
		for i, c := range changes {
			parts[i] = c.verb() + " " + clip(h.nameOf(c))
		}
		summary = strings.Join(parts, ", ")
	}
	if step.Subject != "" {
		summary = fmt.Sprintf("%s (%s)", step.Subject, summary)
	}
	if step.Doubt != "" {
		summary += " [" + string(step.Doubt) + "]"
	}
	return summary, namesPaths
}

// describe writes the notices of a command, whose changes are in the steps ids.
func (s *span) describe(changes []change, ids []int, shared, alone bool) (notices []string) {
	changes = net(changes)
	gaps := s.describeGaps(slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.undoable() || c.rewires() }))
	if picked, noun := counted(changes); len(picked) > 0 {
		notice := fmt.Sprintf("Changed %s (%s)", count(len(picked), noun), tally(picked))
		if shared {
			notice += ", with the commands that ran beside it"
		}
		switch {
		case len(ids) == 0:
		case alone:
			notice += fmt.Sprintf("; some may be the user's own edits, so read checkpoint %d with list_checkpoints before you undo it", slices.Min(ids))
		case len(gaps) > 0:
			notice += fmt.Sprintf("; restore_checkpoint with id %d undoes what is covered", slices.Min(ids))
		default:
			notice += fmt.Sprintf("; restore_checkpoint with id %d undoes it", slices.Min(ids))
		}
		notices = append(notices, notice+".")
	}
	var protected []string
	for _, c := range changes {
		switch p, ok := s.locate(c.path); {
		case !ok || !p.Protected() || !s.warns(p, c):
		case c.rewires():
			protected = append(protected, "the config or a hook in "+s.nameOf(c))
		case !c.onFolder():
			protected = append(protected, s.nameOf(c))
		}
	}
	if len(protected) > 0 {
		notices = append(notices, "Protected files changed: "+some(protected)+". An editor or git may run code from them; tell the user if this was not asked for.")
	}
	return append(notices, gaps...)
}

// describeGaps names what was lost before what was only added to.
func (h *History) describeGaps(uncovered []change) []string {
	var lost, others []string
	for _, c := range uncovered {
		if line := h.gapLine(c).String(); c.destroys() {
			lost = append(lost, line)
		} else {
			others = append(others, line)
		}
	}
	if len(uncovered) == 0 {
		return nil
	}
	return []string{"Not covered, so it cannot be undone: " + some(append(lost, others...)) + "."}
}

func (h *History) gapLine(c change) Line {
	return Line{h.nameOf(c), c.verb() + "; " + c.gap().String()}
}
