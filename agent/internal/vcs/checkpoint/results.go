package checkpoint

import (
	"maps"
	"slices"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// newReport reports what is known before any action is made.
func (p *plan) newReport(actions []*action) *Report {
	report := &Report{Steps: p.steps, DryRun: p.request.DryRun, passedOver: p.passedOver(), maxFileSize: p.options.MaxFileSize}
	for _, path := range slices.Sorted(maps.Keys(p.uncovered)) {
		report.Uncovered = append(report.Uncovered, p.skippedLine(p.uncovered[path]))
	}
	for _, a := range actions {
		if p.blocks(a) {
			report.Conflicts = append(report.Conflicts, Line{Path: p.name(a.path, a.now), Note: a.conflict})
		}
	}
	p.addGitConflicts(report)
	if p.request.SkipConflicts {
		report.Skipped, report.Conflicts = report.Conflicts, nil
	}
	markers, _ := p.markers() // Only a remark in the report depends on it.
	for _, m := range slices.DeleteFunc(markers, func(m marker) bool { return !m.started() }) {
		report.Running = append(report.Running, Line{Path: m.Subject})
	}
	if first := p.steps[0]; len(first.Spans) > 0 {
		ids, _ := p.store.ids() // Only a remark in the report depends on it.
		if i := slices.IndexFunc(ids, func(id int) bool {
			head, _ := p.store.readHead(id)
			return slices.Contains(head.Spans, first.Spans[0])
		}); i >= 0 && ids[i] < first.ID {
			report.Earlier = ids[i]
		}
	}
	return report
}

func (p *plan) blocks(a *action) bool { return a.conflict != "" && !p.request.Force }

// addResults adds what became of each action to the report. A directory that stays
// because it holds other files is not a failure.
func (p *plan) addResults(report *Report, actions []*action) error {
	failed := 0
	var restored, removed, mayBeOthers []*action
	for _, a := range actions {
		switch {
		case p.blocks(a):
			continue
		case a.obstacle != "":
			report.Left = append(report.Left, p.line(a))
			if a.want.exists() || a.obstacle != holdsOthers {
				failed++
			}
			continue
		case a.want.exists():
			restored = append(restored, a)
		default:
			removed = append(removed, a)
		}
		if a.mayBeOthers && a.now.exists() || a.now.isDir() && !a.want.exists() {
			mayBeOthers = append(mayBeOthers, a)
		}
	}
	report.Restored, report.Removed = p.foldedLines(restored), p.foldedLines(removed)
	for _, group := range foldActions(mayBeOthers) {
		if group.item.mayBeOthers || slices.ContainsFunc(group.below, func(a *action) bool { return a.mayBeOthers }) {
			report.MayBeOthers = append(report.MayBeOthers, p.foldedLine(group))
		}
	}
	if failed += p.addGitResults(report); failed > 0 && !report.DryRun {
		return fault.New(Incomplete, "%s could not be restored", text.Plural(failed, "path")).
			Next("Remove the cause, then restore checkpoint %d again.", p.first)
	}
	return nil
}

func (p *plan) line(a *action) Line {
	shown := a.want
	if !shown.exists() {
		shown = a.now
	}
	line := Line{Path: p.name(a.path, shown), Note: a.obstacle}
	if a.merged && a.obstacle == "" {
		line.Note = "later edits kept"
	}
	return line
}

// foldActions folds the folders that are made or removed.
func foldActions(actions []*action) []folded[*action] {
	return fold(actions, func(a *action) string { return a.path }, func(a *action) bool { return a.now.isDir() != a.want.isDir() })
}

func (p *plan) foldedLine(group folded[*action]) Line {
	line := p.line(group.item)
	if line.Below = len(group.below); line.Below > 0 {
		line.Note = group.note()
	}
	return line
}

func (p *plan) foldedLines(actions []*action) (lines []Line) {
	for _, group := range foldActions(actions) {
		lines = append(lines, p.foldedLine(group))
	}
	return lines
}
