package checkpoint

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// move is what a restore has to do at one path.
type move struct {
	path roots.Path
	// want is the state before the first of the steps, and now is the present one.
	want, now state
	// last is the latest change that the steps made.
	last change
	// needed marks the parent of something that comes back.
	needed bool
	// conflict, if set, is why the move needs force.
	conflict string
	// mayBeOthers marks a file that somebody else may have written during a step.
	mayBeOthers bool
	// obstacle, if set, is why it is not made even then.
	obstacle string
}

// plan takes back a run of steps. Making one changes nothing in the roots.
type plan struct {
	*History
	request Request
	first   int    // the id of the first step
	steps   []Step // those that changed a chosen path
	moves   map[string]*move
	// uncovered are the changes that cannot be taken back.
	uncovered map[string]change
	// gitRefsChanged means that a step also changed a branch or the like.
	gitRefsChanged bool
}

// plan needs the ledger.
func (h *History) plan(request Request) (*plan, error) {
	ids, err := h.store.idsFrom(request.ID)
	if err != nil {
		return nil, err
	}
	p := &plan{History: h, request: request, first: ids[0], moves: map[string]*move{}, uncovered: map[string]change{}}
	for _, id := range ids {
		step, changes, err := h.readStep(id)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(changes, func(c change) bool { return among(request.Paths, c.path) }) {
			p.steps = append(p.steps, step)
		}
		for _, c := range changes {
			p.fold(step, c)
		}
		p.keepHeirs(changes)
	}
	if err := p.checkChosen(ids); err != nil {
		return nil, err
	}
	for _, m := range p.ordered() {
		p.compare(m)
	}
	for _, m := range p.ordered() {
		p.makeWay(m)
	}
	for _, m := range slices.Backward(p.ordered()) {
		p.checkEmptied(m)
	}
	return p, nil
}

// ordered puts a directory before its entries.
func (p *plan) ordered() []*move {
	moves := make([]*move, 0, len(p.moves))
	for _, path := range slices.Sorted(maps.Keys(p.moves)) {
		moves = append(moves, p.moves[path])
	}
	return moves
}

func (p *plan) chosen(path roots.Path) bool { return among(p.request.Paths, path.Abs) }

// among reports whether path is or lies below one of tops. No tops stand for all.
func among(tops []roots.Path, path string) bool {
	return len(tops) == 0 || slices.ContainsFunc(tops, func(top roots.Path) bool { return roots.Within(top.Abs, path) })
}

// fold adds a change to what is known of its path.
func (p *plan) fold(step Step, c change) {
	m := p.moves[c.path]
	switch path, ok := p.locate(c.path); {
	case c.inGitDir() && !c.undoable():
		p.gitRefsChanged = p.gitRefsChanged || c.gitRefsChanged() && len(p.request.Paths) == 0
		return
	case !ok:
		return
	case m == nil && !c.undoable():
		if _, named := p.uncovered[c.path]; p.chosen(path) && (!named || c.destroys()) {
			p.uncovered[c.path] = c
		}
		return
	case m == nil:
		m = &move{path: path, want: c.before}
		p.moves[c.path] = m
	case c.before.same(m.last.before) && c.after.same(m.last.after):
		return // A kill made the step repeat.
	case !c.before.same(m.last.after) && !c.before.same(m.want):
		m.conflict = fmt.Sprintf("changed by something else before checkpoint %d", step.ID)
	}
	m.last = c
	wrote := c.after.exists() && !c.after.isDir() && !c.after.same(m.want)
	m.mayBeOthers = m.mayBeOthers || wrote && step.mayIncludeOthers()
	if wrote && step.Doubt != "" && step.ID != p.request.ID {
		m.conflict = fmt.Sprintf("perhaps changed by a person, as checkpoint %d was %s; give that id to undo it", step.ID, step.Doubt)
	}
}

// keepHeirs makes a conflict of the files that a step made, or moved into
// place, while it destroyed something that cannot come back. After gzip or mv
// they are its only copy.
func (p *plan) keepHeirs(changes []change) {
	i := slices.IndexFunc(changes, func(c change) bool { return c.destroys() && c.before.gap != special })
	if i < 0 {
		return
	}
	why := "may be the only copy of " + p.nameOf(changes[i]) + ", which cannot come back"
	for _, c := range changes {
		if m := p.moves[c.path]; m != nil && c.after.isFile() && (!c.before.exists() || c.after.gap != covered) {
			m.conflict = why
		}
	}
}

// checkChosen refuses a path that would select nothing, as it is a mistake.
func (p *plan) checkChosen(ids []int) error {
	touched := slices.AppendSeq(slices.Collect(maps.Keys(p.moves)), maps.Keys(p.uncovered))
	for _, top := range p.request.Paths {
		if !slices.ContainsFunc(touched, func(path string) bool { return roots.Within(top.Abs, path) }) {
			return fault.New(fault.NotFound, "%s changed nothing at %s", nameSteps(ids), text.OneLine(top.Abs)).
				Next("Make a dry run without paths to see what it changed, or give an earlier id.")
		}
	}
	return nil
}

// compare looks at the path, which also saves what a restore would overwrite.
func (p *plan) compare(m *move) {
	if !p.chosen(m.path) {
		return
	}
	m.now = p.look(m.path, sight{limit: p.options.MaxBytes, was: m.last.after})
	if !m.now.same(m.last.after) {
		m.conflict = "changed since"
	}
	p.checkSafe(m)
}

func (p *plan) checkSafe(m *move) {
	switch {
	case m.now.gap != covered && m.now.gap != special:
		m.obstacle = "what is there now cannot be saved first: " + m.now.gap.String()
	case m.want.stored() && p.objects.size(m.want.hash) == 0:
		m.obstacle = errLost.Error()
	case m.want.closed() && !m.now.isDir():
		m.obstacle = m.want.gap.String()
	}
}

// due reports whether the move is to be made.
func (p *plan) due(m *move) bool { return (m.needed || p.chosen(m.path)) && !m.now.same(m.want) }

// makeWay sees to it that the parents of what comes back are directories.
func (p *plan) makeWay(m *move) {
	if !p.due(m) || !m.want.exists() || m.obstacle != "" {
		return
	}
	for dir := m.path.Parent(); dir.Rel != "."; dir = dir.Parent() {
		parent := p.moves[dir.Abs]
		if parent != nil && parent.want.isDir() && (parent.needed || p.chosen(dir)) {
			return
		}
		if parent == nil {
			parent = &move{path: dir}
			p.moves[dir.Abs] = parent
		}
		if !parent.want.isDir() {
			parent.want = state{mode: unix.S_IFDIR | 0o755}
		}
		parent.needed, parent.conflict, parent.obstacle = true, "", ""
		if parent.now = p.look(dir, sight{limit: p.options.MaxBytes}); parent.now.isDir() {
			parent.want = parent.now
			return
		}
		if parent.now.exists() && !parent.now.same(parent.last.after) {
			parent.conflict = "is in the place of a directory that is needed"
		}
		p.checkSafe(parent)
	}
}

// checkEmptied keeps a directory that holds something which is not to be removed.
func (p *plan) checkEmptied(m *move) {
	if !p.due(m) || !m.now.isDir() || m.want.isDir() {
		return
	}
	entries, err := os.ReadDir(m.path.Abs)
	stays := func(entry os.DirEntry) bool {
		inner := p.moves[m.path.Abs+"/"+entry.Name()]
		return inner == nil || !p.due(inner) || inner.want.exists() || inner.obstacle != ""
	}
	if err != nil || slices.ContainsFunc(entries, stays) {
		m.obstacle = holdsOthers
	}
}

const holdsOthers = "the directory holds other files"
