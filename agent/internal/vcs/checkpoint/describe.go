package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/vcs/protectwatch"
	"bulkhead/internal/fault"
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

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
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
func filesOrFolders(changes []change) (picked []change, noun string) {
	picked = slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.before.same(c.after) || c.isGit() })
	if !slices.ContainsFunc(picked, func(c change) bool { return !c.isFolderChange() }) {
		return picked, "folder"
	}
	return slices.DeleteFunc(picked, change.isFolderChange), "file"
}

// tally counts changes by kind, as in "2 created, 1 deleted".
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
	changes = netChanges(changes)
	git := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !c.isGit() })
	changes, noun := filesOrFolders(changes)
	summary = fmt.Sprintf("changed %s: %s", plural(len(changes), noun), tally(changes))
	if len(changes) == 0 && step.Merged != nil {
		summary = "no net change"
	}
	if namesPaths = len(changes) > 0 && len(changes) <= 2; namesPaths {
		parts := make([]string, len(changes))
		for i, c := range changes {
			parts[i] = c.verb() + " " + clip(h.nameOf(c))
		}
		summary = strings.Join(parts, ", ")
	}
	switch {
	case len(git) == 0:
	case len(changes) > 0:
		summary += ", and git's state"
	default:
		summary, namesPaths = listSome(h.gitLines(git)), true
	}
	if step.Subject != "" {
		summary = fmt.Sprintf("%s (%s)", step.Subject, summary)
	}
	if step.Doubt != "" {
		summary += " [" + string(step.Doubt) + "]"
	}
	return summary, namesPaths
}

// describe writes the notices of a command. What cannot be undone comes first.
func (s *span) describe(r recorded) (notices []string) {
	changes := netChanges(r.changes)
	notices = s.describeLimits(changes)
	changed := s.gitNames(changes)
	if len(changed) > 0 && slices.ContainsFunc(changes, s.objectsAreUnkept) {
		notices = append(notices, "The repository's objects are too large to keep, so git's state can be put back only until git prunes them.")
	}
	if picked, noun := filesOrFolders(changes); len(picked) > 0 {
		changed = slices.Insert(changed, 0, fmt.Sprintf("%s (%s)", plural(len(picked), noun), tally(picked)))
	}
	if len(changed) > 0 {
		notice := summaryStart + listSome(changed)
		if r.shared {
			notice += ", with the commands that ran beside it"
		}
		notices = append(notices, notice+r.offer(changes, s.options.Names)+".")
	}
	return append(notices, s.describeProtected(changes, s.warns)...)
}

const summaryStart = "Changed "

// IsSummary reports whether a notice only says what a command changed, and warns of nothing.
func IsSummary(notice string) bool { return strings.HasPrefix(notice, summaryStart) }

// offer says how the changes can be undone, as a clause.
func (r recorded) offer(changes []change, names fault.Names) string {
	if len(r.steps) == 0 || !slices.ContainsFunc(changes, change.undoable) {
		return ""
	}
	first, what := r.steps[0].ID, "it"
	switch {
	case slices.ContainsFunc(r.steps, func(s Step) bool { return s.Doubt != "" }):
		return names.Sprintf("; some may be the user's own edits, so read checkpoint %d with %s before you undo it", first, ListSteps)
	case slices.ContainsFunc(changes, change.awaitsRoom):
		what = "what is covered, once there is room"
	case slices.ContainsFunc(changes, change.uncovered):
		what = "what is covered"
	}
	offer := names.Sprintf("; %s with id %d undoes %s", RestoreStep, first, what)
	if len(r.steps) == 1 {
		offer = names.Sprintf("; %s with id %d and %s undoes %s", RestoreStep, first, OnlyThisStep, what)
	}
	if slices.ContainsFunc(changes, change.movesGit) {
		offer += names.Sprintf(", with %s for git's part", WithGit)
	}
	if slices.ContainsFunc(r.steps, Step.mayIncludeOthers) {
		offer += ", along with any edit that the user made while it ran"
	}
	return offer
}

// describeProtected warns of the changes to protected paths that warns picks.
func (h *History) describeProtected(changes []change, warns func(roots.Path, change) bool) []string {
	var names []string
	for _, c := range changes {
		switch p, ok := h.locate(c.path); {
		case !ok || !p.Protected() || !warns(p, c):
		case c.gitConfigChanged():
			names = append(names, "the config or a hook in "+h.nameOf(c))
		case !c.isFolderChange():
			names = append(names, h.nameOf(c))
		}
	}
	return protectedNotice(names)
}

// describeHooks warns of the git hooks that a file tool has written. Those in
// .git are refused, but core.hooksPath can name any folder.
func (h *History) describeHooks(changes []change) []string {
	var names []string
	isHookDir := map[string]bool{}
	for _, c := range changes {
		p, ok := h.locate(c.path)
		if !ok || !c.after.exists() || c.after.isDir() {
			continue
		}
		dir := p.Parent()
		if _, known := isHookDir[dir.Abs]; !known {
			isHookDir[dir.Abs] = protectwatch.IsHooksPath(dir)
		}
		if isHookDir[dir.Abs] {
			names = append(names, h.nameOf(c))
		}
	}
	return protectedNotice(names)
}

func protectedNotice(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{"Protected files changed: " + listSome(names) + ". An editor or git may run code from them; tell the user if this was not asked for."}
}

// describeLimits names the changes that cannot be undone. It lists deletions first,
// since they matter most.
func (h *History) describeLimits(changes []change) (notices []string) {
	var lost, others, waiting []string
	for _, c := range changes {
		switch {
		case c.awaitsRoom():
			waiting = append(waiting, h.nameOf(c))
		case c.destroys():
			lost = append(lost, h.skippedLine(c).String())
		case c.uncovered():
			others = append(others, h.skippedLine(c).String())
		}
	}
	if len(lost)+len(others) > 0 {
		notices = append(notices, "Not covered, so it cannot be undone: "+listSome(append(lost, others...))+".")
	}
	if len(waiting) > 0 {
		notices = append(notices, "This cannot be undone until the checkpoints' disk has room, since an undo first saves what it replaces: "+listSome(waiting)+".")
	}
	return notices
}

func (h *History) skippedLine(c change) Line {
	if c.isPush() {
		return Line{Path: h.nameOf(c), Note: "the remote keeps it"}
	}
	return Line{Path: h.nameOf(c), Note: c.verb() + "; " + c.skipReason().String()}
}
