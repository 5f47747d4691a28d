package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// Request says what to take back.
type Request struct {
	// Tool is the name under which the restore is itself recorded.
	Tool string
	// ID is the first step to undo, or 0 for the newest.
	ID int
	// Paths, if any, confine the restore to themselves and what lies below them.
	Paths  []roots.Path
	DryRun bool
	// Force overwrites what has changed since, after saving it.
	Force bool
}

// Restore takes back a step and those after it. If there is a conflict and no force,
// it changes nothing. It also returns a report with a Conflict or an Incomplete fault,
// to name the paths. After any other error the report is nil.
func (h *History) Restore(ctx context.Context, request Request) (*Report, error) {
	if err := h.lockTxUpToDate(ctx); err != nil {
		return nil, unusable(err)
	}
	defer h.unlockTx()
	p, err := h.plan(request)
	if err != nil {
		return nil, unusable(err)
	}
	actions := slices.DeleteFunc(p.ordered(), func(a *action) bool { return !p.isNeeded(a) })
	report := p.newReport(actions)
	if len(report.Conflicts) > 0 && !request.DryRun {
		return report, fault.New(Conflict, "nothing was restored, because of a conflict at %s", plural(len(report.Conflicts), "path")).
			Next("Choose the other paths, or use force, which saves what it overwrites as a new checkpoint.")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !request.DryRun {
		if report.ID, err = p.apply(actions); err != nil {
			report.Notice = cannotUndo(err)
		}
		callIn(ctx).noteStep(report.ID)
	}
	return report, p.addResults(report, actions)
}

// newReport reports what is known before any action is made.
func (p *plan) newReport(actions []*action) *Report {
	report := &Report{Steps: p.steps, DryRun: p.request.DryRun, maxFileSize: p.options.MaxFileSize}
	for _, path := range slices.Sorted(maps.Keys(p.uncovered)) {
		report.Uncovered = append(report.Uncovered, p.skippedLine(p.uncovered[path]))
	}
	if p.gitRefsChanged {
		report.Uncovered = append(report.Uncovered, Line{"git's HEAD, branches, tags and stash", "changed; use git reflog"})
	}
	for _, a := range actions {
		if p.blocks(a) {
			report.Conflicts = append(report.Conflicts, Line{p.name(a.path.Abs, a.now), a.conflict})
		}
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
	for _, a := range actions {
		shown := a.want
		if !shown.exists() {
			shown = a.now
		}
		line := Line{Path: p.name(a.path.Abs, shown), Note: a.obstacle}
		if a.mayBeOthers && a.obstacle == "" && !p.blocks(a) && a.now.exists() {
			report.MayBeOthers = append(report.MayBeOthers, line)
		}
		switch {
		case p.blocks(a):
		case a.obstacle != "":
			report.Left = append(report.Left, line)
			if a.want.exists() || a.obstacle != holdsOthers {
				failed++
			}
		case a.want.exists():
			report.Restored = append(report.Restored, line)
		default:
			report.Removed = append(report.Removed, line)
		}
	}
	if failed > 0 && !report.DryRun {
		return fault.New(Incomplete, "%s could not be restored", plural(failed, "path")).
			Next("Remove the cause, then restore checkpoint %d again.", p.first)
	}
	return nil
}

// apply does the actions, and records them as a new step. An action that fails gets an
// obstacle.
func (p *plan) apply(actions []*action) (id int, err error) {
	actions = slices.DeleteFunc(slices.Clone(actions), func(a *action) bool { return a.obstacle != "" })
	before := tree{}
	for _, a := range actions {
		before[a.path.Abs] = a.now
	}
	t := p.beginTransaction(Step{Tool: p.request.Tool, Subject: "undid " + nameStepsOf(p.steps), Exact: true}, before)
	try := func(a *action, action func(*action) error) {
		if a.obstacle != "" {
			return
		}
		if err := action(a); err != nil {
			a.obstacle = obstacle(err)
		}
	}
	// Directories are kept writable until their entries are in place.
	for _, a := range actions {
		if a.now.isDir() && a.now.mode&0o700 != 0o700 {
			try(a, func(a *action) error { return chmod(a.path, a.now.mode|0o700) })
		}
	}
	for _, a := range slices.Backward(actions) {
		if a.now.exists() && (!a.want.exists() || a.now.isDir() != a.want.isDir()) {
			try(a, remove)
		}
	}
	for _, a := range actions {
		if a.want.exists() {
			try(a, p.place)
		}
	}
	after := tree{}
	for _, a := range slices.Backward(actions) {
		if a.want.isDir() {
			try(a, func(a *action) error { return chmod(a.path, a.want.mode) })
		}
		after[a.path.Abs] = p.result(a)
	}
	id, _, err = t.commit(after)
	return id, err
}

// result is the state after an action, without reading the content again. It is marked
// racy, so the next scan reads the file and notices any write in between.
func (p *plan) result(a *action) state {
	if a.obstacle != "" {
		return a.stateAfterFailure()
	}
	s := a.want
	if s.racy, s.skipReason = true, covered; s.stored() {
		if stat, err := a.path.Lstat(); err == nil {
			s.stamp = stateOf(&stat, time.Now()).stamp
		}
	}
	return s
}

// stateAfterFailure is the state that a failed action left. It ignores changes by
// other programs, which are not part of the restore's step.
func (a *action) stateAfterFailure() state {
	if _, err := a.path.Lstat(); errors.Is(err, fs.ErrNotExist) && a.now.isDir() != a.want.isDir() {
		return state{}
	}
	return a.now
}
