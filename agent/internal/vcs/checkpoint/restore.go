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

// Restore takes back a step and those after it. With a conflict and no force it
// changes nothing. The report is nil only if there could be no plan; it comes
// with a Conflict or an Incomplete fault too, and names the paths.
func (h *History) Restore(ctx context.Context, request Request) (*Report, error) {
	if err := h.enterSettled(ctx); err != nil {
		return nil, unusable(err)
	}
	defer h.leave()
	p, err := h.plan(request)
	if err != nil {
		return nil, unusable(err)
	}
	moves := slices.DeleteFunc(p.ordered(), func(m *move) bool { return !p.due(m) })
	report := p.announce(moves)
	if len(report.Conflicts) > 0 && !request.DryRun {
		return report, fault.New(Conflict, "nothing was restored, because of a conflict at %s", count(len(report.Conflicts), "path")).
			Next("Choose the other paths, or use force, which saves what it overwrites as a new checkpoint.")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !request.DryRun {
		if report.ID, err = p.carryOut(moves); err != nil {
			report.Notice = cannotUndo(err)
		}
		callIn(ctx).made(report.ID)
	}
	return report, p.conclude(report, moves)
}

// announce reports what is known before any move is made.
func (p *plan) announce(moves []*move) *Report {
	report := &Report{Steps: p.steps, DryRun: p.request.DryRun, maxFileSize: p.options.MaxFileSize}
	for _, path := range slices.Sorted(maps.Keys(p.uncovered)) {
		report.Uncovered = append(report.Uncovered, p.gapLine(p.uncovered[path]))
	}
	if p.gitRefsChanged {
		report.Uncovered = append(report.Uncovered, Line{"git's HEAD, branches, tags and stash", "changed; use git reflog"})
	}
	for _, m := range moves {
		if p.blocks(m) {
			report.Conflicts = append(report.Conflicts, Line{p.name(m.path.Abs, m.now), m.conflict})
		}
	}
	markers, _ := p.markers() // Only the remark depends on it.
	for _, m := range slices.DeleteFunc(markers, func(m marker) bool { return !m.started() }) {
		report.Running = append(report.Running, Line{Path: m.Subject})
	}
	if first := p.steps[0]; len(first.Spans) > 0 {
		ids, _ := p.store.ids() // Only the remark depends on it.
		if i := slices.IndexFunc(ids, func(id int) bool {
			head, _ := p.store.readHead(id)
			return slices.Contains(head.Spans, first.Spans[0])
		}); i >= 0 && ids[i] < first.ID {
			report.Earlier = ids[i]
		}
	}
	return report
}

func (p *plan) blocks(m *move) bool { return m.conflict != "" && !p.request.Force }

// conclude adds what became of each move. A directory that is only kept for
// its other files is no failure.
func (p *plan) conclude(report *Report, moves []*move) error {
	failed := 0
	for _, m := range moves {
		shown := m.want
		if !shown.exists() {
			shown = m.now
		}
		line := Line{Path: p.name(m.path.Abs, shown), Note: m.obstacle}
		if m.mayBeOthers && m.obstacle == "" && !p.blocks(m) && m.now.exists() {
			report.MayBeOthers = append(report.MayBeOthers, line)
		}
		switch {
		case p.blocks(m):
		case m.obstacle != "":
			report.Left = append(report.Left, line)
			if m.want.exists() || m.obstacle != holdsOthers {
				failed++
			}
		case m.want.exists():
			report.Restored = append(report.Restored, line)
		default:
			report.Removed = append(report.Removed, line)
		}
	}
	if failed > 0 && !report.DryRun {
		return fault.New(Incomplete, "%s could not be restored", count(failed, "path")).
			Next("Remove the cause, then restore checkpoint %d again.", p.first)
	}
	return nil
}

// carryOut makes the moves as a step of its own. One that fails gets an obstacle.
func (p *plan) carryOut(moves []*move) (id int, err error) {
	moves = slices.DeleteFunc(slices.Clone(moves), func(m *move) bool { return m.obstacle != "" })
	before := tree{}
	for _, m := range moves {
		before[m.path.Abs] = m.now
	}
	t := p.transact(Step{Tool: p.request.Tool, Subject: "undid " + runOf(p.steps), Exact: true}, before)
	try := func(m *move, action func(*move) error) {
		if m.obstacle != "" {
			return
		}
		if err := action(m); err != nil {
			m.obstacle = obstacle(err)
		}
	}
	// Directories stay open to their owner until their entries are in place.
	for _, m := range moves {
		if m.now.isDir() && m.now.mode&0o700 != 0o700 {
			try(m, func(m *move) error { return chmod(m.path, m.now.mode|0o700) })
		}
	}
	for _, m := range slices.Backward(moves) {
		if m.now.exists() && (!m.want.exists() || m.now.isDir() != m.want.isDir()) {
			try(m, remove)
		}
	}
	for _, m := range moves {
		if m.want.exists() {
			try(m, p.place)
		}
	}
	after := tree{}
	for _, m := range slices.Backward(moves) {
		if m.want.isDir() {
			try(m, func(m *move) error { return chmod(m.path, m.want.mode) })
		}
		after[m.path.Abs] = p.result(m)
	}
	id, _, err = t.commit(after)
	return id, err
}

// result is the state that a move left, with no second reading of its content.
// Its stamp is marked racy, so it will not vouch for a write that came between.
func (p *plan) result(m *move) state {
	if m.obstacle != "" {
		return m.left()
	}
	s := m.want
	if s.racy, s.gap = true, covered; s.stored() {
		if stat, err := m.path.Lstat(); err == nil {
			s.stamp = stateOf(&stat, time.Now()).stamp
		}
	}
	return s
}

// left is what a failed move left. Another program's change is not the restore's.
func (m *move) left() state {
	if _, err := m.path.Lstat(); errors.Is(err, fs.ErrNotExist) && m.now.isDir() != m.want.isDir() {
		return state{}
	}
	return m.now
}
