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

// describe writes the notices of a command. What cannot be undone comes first.
func (s *span) describe(r recorded) (notices []string) {
	changes := netChanges(r.changes)
	notices = s.describeLimits(changes)
	changed := s.gitNames(changes)
	if len(changed) > 0 && slices.ContainsFunc(changes, s.objectsAreUnkept) {
		notices = append(notices, "The repository's objects are too large to keep, so git's state can be put back only until git prunes them.")
	}
	if picked, noun := filesOrFolders(changes); len(picked) > 0 {
		changed = slices.Insert(changed, 0, fmt.Sprintf("%s (%s)", text.Plural(len(picked), noun), tally(picked)))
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
	case slices.ContainsFunc(changes, change.uncovered), slices.ContainsFunc(changes, change.makesRepository):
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
		case c.makesRepository():
			others = append(others, h.skippedLine(newRepository(onDisk(c.path))).String())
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
