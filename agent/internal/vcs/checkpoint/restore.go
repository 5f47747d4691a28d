package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"time"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// Request says what to take back.
type Request struct {
	// Tool is the name under which the restore is itself recorded.
	Tool string
	// ID is the first step to undo, or 0 for the newest.
	ID int
	// Only leaves the steps after it. Later edits to its files are kept by a three-way merge.
	Only bool
	// To, in place of ID, undoes all the steps after a point.
	To Point
	// Paths, if any, confine the restore to themselves and what lies below them. One that
	// names no file is taken as a glob.
	Paths  []roots.Path
	DryRun bool
	// Force overwrites what has changed since, after saving it.
	Force bool
	// SkipConflicts leaves what has changed since, and restores the rest.
	SkipConflicts bool
	// Git puts back git's own state too. Without it, the newest step is the newest that changed files.
	Git bool
}

func (r Request) check() error {
	switch {
	case r.To != "" && (r.ID != 0 || r.Only):
		return fault.New(fault.InvalidArgument, "a point to return to cannot be combined with a choice of step").Next("Give one or the other.")
	case r.Force && r.SkipConflicts:
		return fault.New(fault.InvalidArgument, "conflicts cannot be both overwritten and skipped").Next("Choose one or the other.")
	}
	return nil
}

// Restore takes back a step and those after it. If there is a conflict that is neither forced
// nor skipped, it changes nothing. It also returns a report with a Conflict or an Incomplete fault,
// to name the paths. After any other error the report is nil.
func (h *History) Restore(ctx context.Context, request Request) (report *Report, err error) {
	err = h.withPlan(ctx, request, func(p *plan, actions []*action) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		report = p.newReport(actions)
		if request.DryRun {
			return p.addResults(report, actions)
		}
		if len(report.Conflicts) > 0 {
			return fault.New(Conflict, "nothing was restored, because of a conflict at %s", text.Plural(len(report.Conflicts), "path")).
				Next("Restore the rest with %s, or use force, which saves what it overwrites as a new checkpoint.", SkipConflicts)
		}
		id, err := p.apply(context.WithoutCancel(ctx), actions)
		if report.ID = id; err != nil {
			report.Notice = cannotUndo(err)
		}
		callIn(ctx).noteStep(id)
		return p.addResults(report, actions)
	})
	return report, err
}

// withPlan calls use with txLock held, and with the actions that would change something.
func (h *History) withPlan(ctx context.Context, request Request, use func(*plan, []*action) error) error {
	if err := request.check(); err != nil {
		return err
	}
	if err := h.lockTxUpToDate(ctx); err != nil {
		return unusable(err)
	}
	defer h.unlockTx()
	p, err := h.plan(request)
	if err != nil {
		return unusable(err)
	}
	needed := slices.DeleteFunc(p.ordered(), func(a *action) bool { return !p.isNeeded(a) })
	p.actions = nil // Only the planning looks them up by path, and the map can take megabytes.
	return use(p, needed)
}

// apply does the actions, and records them as a new step. An action that fails gets an
// obstacle.
func (p *plan) apply(ctx context.Context, actions []*action) (id int, err error) {
	actions = slices.DeleteFunc(slices.Clone(actions), func(a *action) bool { return a.obstacle != "" })
	gitBefore, gitAfter := tree{}, tree{}
	for _, a := range p.doableGit() {
		gitBefore[a.last.path] = a.now
	}
	step := Step{Tool: p.request.Tool, Subject: "undid " + nameStepsOf(p.steps), Exact: true}
	t := p.beginTransaction(step, pairsOf(actions, func(*action) state { return state{} }, pair(gitBefore, nil)))
	p.applyToFiles(actions)
	p.applyGit(ctx)
	p.rereadGit(gitBefore, gitAfter)
	for _, step := range p.steps {
		t.step.addUndid(step.ID, p.howUndone(step))
	}
	pairs := make([]change, 0, len(actions)+len(gitBefore))
	id, _, err = t.commit(slices.AppendSeq(pairs, pairsOf(actions, p.result, pair(gitBefore, gitAfter))))
	return id, err
}

// pairsOf yields a pair for each action, and then those of git's state.
func pairsOf(actions []*action, after func(*action) state, git []change) iter.Seq[change] {
	return func(yield func(change) bool) {
		for _, a := range actions {
			if !yield(change{a.path, a.now, after(a)}) {
				return
			}
		}
		slices.Values(git)(yield)
	}
}

func (p *plan) applyToFiles(actions []*action) {
	try := func(a *action, do func(*action) error) {
		if a.obstacle != "" {
			return
		}
		if err := do(a); err != nil {
			a.obstacle = obstacle(err)
		}
	}
	// Directories are kept writable until their entries are in place.
	for _, a := range actions {
		if a.now.isDir() && a.now.mode&0o700 != 0o700 {
			try(a, func(a *action) error { return chmod(p.pathOf(a), a.now.mode|0o700) })
		}
	}
	for _, a := range slices.Backward(actions) {
		if a.now.exists() && (!a.want.exists() || a.now.isDir() != a.want.isDir()) {
			try(a, p.remove)
		}
	}
	for _, a := range actions {
		if a.want.exists() {
			try(a, p.place)
		}
	}
	for _, a := range slices.Backward(actions) {
		if a.want.isDir() {
			try(a, func(a *action) error { return chmod(p.pathOf(a), a.want.mode) })
		}
	}
}

func (p *plan) howUndone(step Step) Undone {
	if p.leavesGitOf(step) {
		return PartlyUndone
	}
	for _, a := range p.touched[step.ID] {
		if !p.chosen.has(a.path) && !a.isParent || p.isNeeded(a) && a.obstacle != "" && a.obstacle != holdsOthers {
			return PartlyUndone
		}
	}
	return WhollyUndone
}

// result is the state after an action, without reading the content again. It is marked
// racy, so the next scan reads the file and notices any write in between.
func (p *plan) result(a *action) state {
	if a.obstacle != "" {
		return p.stateAfterFailure(a)
	}
	s := a.want
	if s.racy, s.skipReason = true, covered; s.stored() {
		if stat, err := p.pathOf(a).Lstat(); err == nil {
			s.stamp = stateOf(&stat, time.Now()).stamp
		}
	}
	return s
}

// stateAfterFailure is the state that a failed action left. It ignores changes by
// other programs, which are not part of the restore's step.
func (p *plan) stateAfterFailure(a *action) state {
	if _, err := p.pathOf(a).Lstat(); errors.Is(err, fs.ErrNotExist) && a.now.isDir() != a.want.isDir() {
		return state{}
	}
	return a.now
}
