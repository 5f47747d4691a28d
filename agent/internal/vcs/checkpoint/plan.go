package checkpoint

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// action is what a restore has to do at one path. A plan may have a hundred thousand, so it is kept small.
type action struct {
	path string
	// want is the state before the first of the steps. now is the state after the last of
	// them, until read replaces it with the present one.
	want, now state
	// beforeLast is the state before the latest change that the steps made.
	beforeLast *state
	// conflict, if set, is why the action needs force.
	conflict string
	// obstacle, if set, is why the action cannot be done even with force.
	obstacle string
	// disturbed means that the path is no longer as the steps left it.
	disturbed bool
	// isParent marks a directory that must exist for something below it to be restored.
	isParent bool
	// mayBeOthers marks a file that somebody else may have written during a step.
	mayBeOthers bool
	// merged means that want keeps the edits that came after the step.
	merged bool
}

// plan lists the actions that undo some steps. Making a plan changes nothing in the
// roots.
type plan struct {
	*History
	request Request
	first   int // the id of the first step
	chosen  selection
	steps   []Step // those that changed a chosen path
	// touched has the actions at the paths that each of those steps changed.
	touched map[int][]*action
	actions map[string]*action
	// uncovered are the changes that cannot be taken back.
	uncovered map[string]change
	git       gitPlan
}

// plan works out the actions for a request. It needs txLock.
func (h *History) plan(request Request) (*plan, error) {
	steps, err := h.stepsToUndo(request)
	if err != nil {
		return nil, err
	}
	p := &plan{History: h, request: request, first: steps[0].ID, touched: map[int][]*action{}, actions: map[string]*action{}, uncovered: map[string]change{}}
	p.git = gitPlan{byPath: map[string]*gitAction{}, present: map[string]tree{}}
	var unmatched []roots.Path
	if p.chosen, unmatched, err = h.choose(request.Paths, h.changedPaths(steps)); err != nil {
		return nil, err
	}
	for _, head := range steps {
		step, changes, err := h.readStep(head.ID)
		if err != nil {
			return nil, err
		}
		p.addStep(step, changes)
	}
	// A path that none of the steps changed is likely a mistake.
	if len(unmatched) > 0 {
		return nil, fault.New(fault.NotFound, "%s changed nothing at %s", nameStepsOf(steps), text.OneLine(unmatched[0].Abs)).
			Next("Make a dry run without paths to see what it changed, or give an earlier id.")
	}
	if len(p.steps) == 0 {
		p.steps = steps // They are merged ones, whose changes cancel out.
	}
	for _, a := range p.ordered() {
		p.compare(a)
	}
	p.compareGit()
	p.skipConflicts()
	for _, a := range p.ordered() {
		p.planParents(a)
	}
	p.skipConflicts() // A parent can be a conflict too.
	for _, a := range slices.Backward(p.ordered()) {
		p.checkRemovable(a)
	}
	return p, nil
}

// stepsToUndo returns at least one step, oldest first.
func (h *History) stepsToUndo(request Request) ([]Step, error) {
	if request.To != "" {
		steps, err := h.stepsAfter(request.To)
		if err == nil && len(steps) == 0 {
			err = fault.New(fault.NotFound, "no step has changed a file since %q", string(request.To)).Next("There is nothing to undo; to go further back, give an earlier point.")
		}
		return steps, err
	}
	steps, err := h.store.stepsFrom(request.ID)
	if request.ID == 0 && !request.Git && err == nil {
		steps = h.newestFileStep(steps)
	}
	switch {
	case err != nil || !request.Only:
		return steps, err
	case steps[0].Merged != nil:
		return nil, steps[0].mergedFault(fmt.Sprint("checkpoint ", request.ID)).Next("It can no longer be undone alone. Undo it with the later steps, in the paths that you choose.")
	}
	return steps[:1], nil
}

// changedPaths yields each path that some steps changed, reading one step at a time.
func (h *History) changedPaths(steps []Step) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, step := range steps {
			_, changes, _ := h.store.readChanges(step.ID) // The caller reads the step too, and reports any damage.
			for _, c := range changes {
				if !yield(c.path) {
					return
				}
			}
		}
	}
}

// ordered returns the actions, with each directory before its entries.
func (p *plan) ordered() []*action {
	return slices.SortedFunc(maps.Values(p.actions), func(a, b *action) int { return cmp.Compare(a.path, b.path) })
}

// pathOf returns the path of an action in the form that can be opened.
func (p *plan) pathOf(a *action) roots.Path {
	located, _ := p.locate(a.path) // Only a path in the roots gets an action.
	return located
}

func (p *plan) addStep(step Step, changes []change) {
	if slices.ContainsFunc(changes, func(c change) bool { return p.chosen.has(c.path) }) {
		p.steps = append(p.steps, step)
	}
	doubted := step.doubted(changes)
	for _, c := range changes {
		p.addChange(step, c, doubted[c.path])
		if a := p.actions[c.path]; a != nil {
			p.touched[step.ID] = append(p.touched[step.ID], a)
		}
	}
	lost := "something that was not covered"
	if i := slices.IndexFunc(changes, change.losesContent); i >= 0 && step.Merged == nil {
		lost = p.nameOf(changes[i])
	}
	for path := range step.onlyCopies(changes) {
		if a := p.actions[path]; a != nil {
			a.conflict = "may be the only copy of " + lost + ", which cannot come back"
		}
	}
}

// addChange updates the action for a path with the next change to it.
func (p *plan) addChange(step Step, c change, doubted bool) {
	a := p.actions[c.path]
	switch _, ok := p.locate(c.path); {
	case c.isGit():
		p.addGitChange(step, c, doubted)
		return
	case c.gitConfigChanged() && !c.undoable():
		return // One of git's items holds the change.
	case !ok:
		return
	case a == nil && !c.undoable():
		if _, named := p.uncovered[c.path]; p.chosen.has(c.path) && (!named || c.destroys()) {
			p.uncovered[c.path] = c
		}
		return
	case a == nil:
		a = &action{path: c.path, want: c.before}
		p.actions[c.path], a.beforeLast = a, &a.want
	case c.before.same(*a.beforeLast) && c.after.same(a.now):
		return // A kill made the step repeat.
	default:
		if !c.before.same(a.now) && !c.before.same(a.want) {
			a.conflict = changedBefore(step)
		}
		a.beforeLast = new(c.before)
	}
	a.now = c.after
	wrote := c.after.exists() && !c.after.isDir() && !c.after.same(a.want)
	a.mayBeOthers = a.mayBeOthers || wrote && step.mayIncludeOthers()
	if wrote && doubted {
		a.conflict = cmp.Or(p.doubtAbout(step), a.conflict)
	}
}

// doubtAbout is the conflict at a path that a person may have changed during a step.
func (p *plan) doubtAbout(step Step) string {
	switch {
	case step.Merged != nil:
		return "perhaps changed by a person, during one of " + step.Subject
	case step.ID != p.request.ID:
		return fmt.Sprintf("perhaps changed by a person, as checkpoint %d was %s; give that id to undo it", step.ID, step.Doubt)
	}
	return ""
}

// read finds the present state of an action's path, which also saves what a restore would overwrite.
func (p *plan) read(a *action) {
	now := p.readPath(p.pathOf(a), readOptions{limit: p.options.MaxBytes, was: a.now})
	a.now, a.disturbed = now, a.disturbed || !now.same(a.now)
}

// compare reads the path, and checks it for a later change.
func (p *plan) compare(a *action) {
	if !p.chosen.has(a.path) {
		return
	}
	left := a.now
	switch p.read(a); {
	case !a.disturbed:
	case p.request.Only:
		a.conflict = cmp.Or(p.keepLaterEdits(a, left), a.conflict)
	default:
		a.conflict = changedSince
	}
	p.checkSafe(a)
}

// skipConflicts leaves each conflict as it is, if the request says so, and with it whatever
// would have to go inside it.
func (p *plan) skipConflicts() {
	if !p.request.SkipConflicts {
		return
	}
	for _, a := range p.ordered() {
		if parent := p.actions[filepath.Dir(a.path)]; parent != nil && p.isNeeded(parent) && p.blocks(parent) && !parent.now.isDir() {
			a.conflict = cmp.Or(a.conflict, "its folder is a conflict")
		}
		a.obstacle = cmp.Or(a.obstacle, a.conflict)
	}
}

func (p *plan) checkSafe(a *action) {
	switch {
	case a.now.skipReason != covered && a.now.skipReason != special:
		a.obstacle = cannotSave(a.now)
	case a.want.stored() && p.objects.size(a.want.hash) == 0:
		a.obstacle = errLost.Error()
	case a.want.isSkippedDir() && !a.now.isDir():
		a.obstacle = a.want.skipReason.String()
	}
}

// isNeeded reports whether the action is selected and would change something.
func (p *plan) isNeeded(a *action) bool {
	return (a.isParent || p.chosen.has(a.path)) && !a.now.same(a.want)
}

// planParents adds the actions that make each parent of a restored path a directory.
func (p *plan) planParents(a *action) {
	if !p.isNeeded(a) || !a.want.exists() || a.obstacle != "" {
		return
	}
	for dir := p.pathOf(a).Parent(); dir.Rel != "."; dir = dir.Parent() {
		parent := p.actions[dir.Abs]
		if parent != nil && parent.want.isDir() && (parent.isParent || p.chosen.has(dir.Abs)) {
			return
		}
		if parent == nil {
			parent = &action{path: dir.Abs}
			p.actions[dir.Abs] = parent
		}
		if !parent.want.isDir() {
			parent.want = state{mode: unix.S_IFDIR | 0o755}
		}
		parent.isParent, parent.conflict, parent.obstacle = true, "", ""
		if p.read(parent); parent.now.isDir() {
			parent.want = parent.now
			return
		}
		if parent.now.exists() && parent.disturbed {
			parent.conflict = "is in the place of a directory that is needed"
		}
		p.checkSafe(parent)
	}
}

// checkRemovable keeps a directory from being removed if it holds something that
// stays.
func (p *plan) checkRemovable(a *action) {
	if !p.isNeeded(a) || !a.now.isDir() || a.want.isDir() {
		return
	}
	entries, err := os.ReadDir(a.path)
	stays := func(entry os.DirEntry) bool {
		inner := p.actions[a.path+"/"+entry.Name()]
		return inner == nil || !p.isNeeded(inner) || inner.want.exists() || inner.obstacle != ""
	}
	if err != nil || slices.ContainsFunc(entries, stays) {
		a.obstacle = holdsOthers
	}
}

const (
	holdsOthers  = "the directory holds other files"
	changedSince = "changed since"
)

func changedBefore(step Step) string {
	return fmt.Sprintf("changed by something else before checkpoint %d", step.LastID())
}

func cannotSave(now state) string {
	return "what is there now cannot be saved first: " + now.skipReason.String()
}
