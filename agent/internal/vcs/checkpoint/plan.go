package checkpoint

import (
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// action is what a restore has to do at one path.
type action struct {
	path roots.Path
	// want is the state before the first of the steps, and now is the present one.
	want, now state
	// last is the latest change that the steps made.
	last change
	// isParent marks a directory that must exist for something below it to be restored.
	isParent bool
	// conflict, if set, is why the action needs force.
	conflict string
	// mayBeOthers marks a file that somebody else may have written during a step.
	mayBeOthers bool
	// obstacle, if set, is why the action cannot be done even with force.
	obstacle string
}

// plan lists the actions that undo some steps. Making a plan changes nothing in the
// roots.
type plan struct {
	*History
	request Request
	first   int    // the id of the first step
	steps   []Step // those that changed a chosen path
	actions map[string]*action
	// uncovered are the changes that cannot be taken back.
	uncovered map[string]change
	// gitRefsChanged means that a step also changed a branch or the like.
	gitRefsChanged bool
}

// plan works out the actions for a request. It needs txLock.
func (h *History) plan(request Request) (*plan, error) {
	ids, err := h.store.idsFrom(request.ID)
	if err != nil {
		return nil, err
	}
	request.Paths = roots.RespellFrom(h.changedPaths(ids), request.Paths)
	p := &plan{History: h, request: request, first: ids[0], actions: map[string]*action{}, uncovered: map[string]change{}}
	for _, id := range ids {
		step, changes, err := h.readStep(id)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(changes, func(c change) bool { return isSelected(request.Paths, c.path) }) {
			p.steps = append(p.steps, step)
		}
		for _, c := range changes {
			p.addChange(step, c)
		}
		p.protectOnlyCopies(changes)
	}
	if err := p.checkChosen(ids); err != nil {
		return nil, err
	}
	for _, a := range p.ordered() {
		p.compare(a)
	}
	for _, a := range p.ordered() {
		p.planParents(a)
	}
	for _, a := range slices.Backward(p.ordered()) {
		p.checkRemovable(a)
	}
	return p, nil
}

// changedPaths yields each path that some steps changed, reading one step at a time.
func (h *History) changedPaths(ids []int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, id := range ids {
			_, changes, _ := h.readStep(id) // The caller reads the step too, and reports any damage.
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
	actions := make([]*action, 0, len(p.actions))
	for _, path := range slices.Sorted(maps.Keys(p.actions)) {
		actions = append(actions, p.actions[path])
	}
	return actions
}

func (p *plan) chosen(path roots.Path) bool { return isSelected(p.request.Paths, path.Abs) }

// isSelected reports whether path is one of tops or lies below one. If tops is empty,
// every path is selected.
func isSelected(tops []roots.Path, path string) bool {
	return len(tops) == 0 || slices.ContainsFunc(tops, func(top roots.Path) bool { return roots.Within(top.Abs, path) })
}

// addChange updates the action for a path with the next change to it.
func (p *plan) addChange(step Step, c change) {
	a := p.actions[c.path]
	switch path, ok := p.locate(c.path); {
	case c.inGitDir() && !c.undoable():
		p.gitRefsChanged = p.gitRefsChanged || c.gitRefsChanged() && len(p.request.Paths) == 0
		return
	case !ok:
		return
	case a == nil && !c.undoable():
		if _, named := p.uncovered[c.path]; p.chosen(path) && (!named || c.destroys()) {
			p.uncovered[c.path] = c
		}
		return
	case a == nil:
		a = &action{path: path, want: c.before}
		p.actions[c.path] = a
	case c.before.same(a.last.before) && c.after.same(a.last.after):
		return // A kill made the step repeat.
	case !c.before.same(a.last.after) && !c.before.same(a.want):
		a.conflict = fmt.Sprintf("changed by something else before checkpoint %d", step.ID)
	}
	a.last = c
	wrote := c.after.exists() && !c.after.isDir() && !c.after.same(a.want)
	a.mayBeOthers = a.mayBeOthers || wrote && step.mayIncludeOthers()
	if wrote && step.Doubt != "" && step.ID != p.request.ID {
		a.conflict = fmt.Sprintf("perhaps changed by a person, as checkpoint %d was %s; give that id to undo it", step.ID, step.Doubt)
	}
}

// protectOnlyCopies marks the files that a step created as conflicts, if that step
// also destroyed something that cannot be restored. After gzip or mv, such a file is
// the only copy.
func (p *plan) protectOnlyCopies(changes []change) {
	i := slices.IndexFunc(changes, func(c change) bool { return c.destroys() && c.before.skipReason != special })
	if i < 0 {
		return
	}
	why := "may be the only copy of " + p.nameOf(changes[i]) + ", which cannot come back"
	for _, c := range changes {
		if a := p.actions[c.path]; a != nil && c.after.isFile() && (!c.before.exists() || c.after.skipReason != covered) {
			a.conflict = why
		}
	}
}

// checkChosen refuses a path that none of the steps changed, since that is likely a
// mistake.
func (p *plan) checkChosen(ids []int) error {
	touched := slices.AppendSeq(slices.Collect(maps.Keys(p.actions)), maps.Keys(p.uncovered))
	for _, top := range p.request.Paths {
		if !slices.ContainsFunc(touched, func(path string) bool { return roots.Within(top.Abs, path) }) {
			return fault.New(fault.NotFound, "%s changed nothing at %s", nameSteps(ids), text.OneLine(top.Abs)).
				Next("Make a dry run without paths to see what it changed, or give an earlier id.")
		}
	}
	return nil
}

// compare reads the path, which also saves what a restore would overwrite, and checks
// it for a later change.
func (p *plan) compare(a *action) {
	if !p.chosen(a.path) {
		return
	}
	a.now = p.readPath(a.path, readOptions{limit: p.options.MaxBytes, was: a.last.after})
	if !a.now.same(a.last.after) {
		a.conflict = "changed since"
	}
	p.checkSafe(a)
}

func (p *plan) checkSafe(a *action) {
	switch {
	case a.now.skipReason != covered && a.now.skipReason != special:
		a.obstacle = "what is there now cannot be saved first: " + a.now.skipReason.String()
	case a.want.stored() && p.objects.size(a.want.hash) == 0:
		a.obstacle = errLost.Error()
	case a.want.isSkippedDir() && !a.now.isDir():
		a.obstacle = a.want.skipReason.String()
	}
}

// isNeeded reports whether the action is selected and would change something.
func (p *plan) isNeeded(a *action) bool {
	return (a.isParent || p.chosen(a.path)) && !a.now.same(a.want)
}

// planParents adds the actions that make each parent of a restored path a directory.
func (p *plan) planParents(a *action) {
	if !p.isNeeded(a) || !a.want.exists() || a.obstacle != "" {
		return
	}
	for dir := a.path.Parent(); dir.Rel != "."; dir = dir.Parent() {
		parent := p.actions[dir.Abs]
		if parent != nil && parent.want.isDir() && (parent.isParent || p.chosen(dir)) {
			return
		}
		if parent == nil {
			parent = &action{path: dir}
			p.actions[dir.Abs] = parent
		}
		if !parent.want.isDir() {
			parent.want = state{mode: unix.S_IFDIR | 0o755}
		}
		parent.isParent, parent.conflict, parent.obstacle = true, "", ""
		if parent.now = p.readPath(dir, readOptions{limit: p.options.MaxBytes}); parent.now.isDir() {
			parent.want = parent.now
			return
		}
		if parent.now.exists() && !parent.now.same(parent.last.after) {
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
	entries, err := os.ReadDir(a.path.Abs)
	stays := func(entry os.DirEntry) bool {
		inner := p.actions[a.path.Abs+"/"+entry.Name()]
		return inner == nil || !p.isNeeded(inner) || inner.want.exists() || inner.obstacle != ""
	}
	if err != nil || slices.ContainsFunc(entries, stays) {
		a.obstacle = holdsOthers
	}
}

const holdsOthers = "the directory holds other files"
