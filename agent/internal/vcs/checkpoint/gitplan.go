package checkpoint

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/vcs/gitstate"
)

// gitAction is what a restore has to do to one of git's items. Its fields mean what an action's do.
type gitAction struct {
	dir, item          string
	want, now          state
	last               change
	steps              []int // those that changed the item
	conflict, obstacle string
}

// gitPlan is the part of a plan that is about git's state.
type gitPlan struct {
	byPath map[string]*gitAction
	// present has the items of the git directories that have been read.
	present map[string]tree
	// needed are the actions that would change something, with each directory before its items.
	needed []*gitAction
}

// addGitChange is addChange for one of git's items.
func (p *plan) addGitChange(step Step, c change, doubted bool) {
	a := p.git.byPath[c.path]
	switch {
	case a == nil && !c.undoable():
		if p.chosen.has(c.path) {
			p.uncovered[c.path] = c
		}
		return
	case a == nil:
		a = &gitAction{want: c.before}
		a.dir, a.item = splitGitPath(c.path)
		p.git.byPath[c.path] = a
	case c.before.same(a.last.before) && c.after.same(a.last.after):
		return // A kill made the step repeat.
	case !c.before.same(a.last.after) && !c.before.same(a.want) && !strings.HasPrefix(a.item, remotePrefix):
		a.conflict = changedBefore(step)
	}
	if a.last, a.steps = c, append(a.steps, step.ID); doubted {
		a.conflict = cmp.Or(p.doubtAbout(step), a.conflict)
	}
}

// presentGit reads the state of a git directory once, which also saves it.
func (p *plan) presentGit(dir string) tree {
	if _, read := p.git.present[dir]; !read {
		p.git.present[dir] = p.readGit(dir, state{})
	}
	return p.git.present[dir]
}

// compareGit finds the actions that are needed.
func (p *plan) compareGit() {
	var newRepositories []string
	for _, path := range slices.Sorted(maps.Keys(p.git.byPath)) {
		a := p.git.byPath[path]
		if !p.chosen.has(path) || slices.ContainsFunc(newRepositories, func(dir string) bool { return roots.Within(dir, a.dir) }) {
			continue
		}
		if a.now = p.presentGit(a.dir)[path]; a.now.same(a.want) {
			continue
		}
		if (change{path, a.want, a.now}).makesRepository() {
			newRepositories = append(newRepositories, a.dir)
			p.uncovered[a.dir] = newRepository(a.dir)
			continue
		}
		switch {
		case a.now.skipReason != covered:
			a.obstacle = cannotSave(a.now)
		case p.presentGit(a.dir) == nil && !p.git.recreates(a.dir):
			a.obstacle = "the repository is gone"
		case !a.now.same(a.last.after) && !p.keepLaterStaging(a):
			a.conflict = changedSince
		case p.leavesHeadUnborn(a):
			a.conflict = "HEAD would be left on a branch that does not exist"
		}
		if !a.now.same(a.want) {
			p.git.needed = append(p.git.needed, a)
		}
	}
	// A directory comes or goes whole, so a conflict at one of its items is its own.
	for _, a := range p.git.needed {
		if folder := p.git.folderOf(a); folder != nil {
			folder.conflict = cmp.Or(folder.conflict, a.conflict)
		}
	}
}

// leavesHeadUnborn reports whether an action deletes a branch that has since been checked out, or
// checks out one that has since been deleted. In a repository with no branch at all, that is normal.
func (p *plan) leavesHeadUnborn(a *gitAction) bool {
	if a.item != gitstate.Head && (a.want.exists() || !strings.HasPrefix(a.item, branchPrefix)) {
		return false
	}
	restored := func(path string) state {
		if other := p.git.byPath[path]; other != nil {
			return other.want
		}
		return p.presentGit(onDisk(path))[path]
	}
	common := gitstate.CommonDir(a.dir)
	isUnborn := func(dir string) bool {
		head := gitPath(dir, gitstate.Head)
		target, _ := p.loadValue(restored(head)) // A detached or unreadable HEAD has no data.
		branch := gitPath(common, string(target.Data))
		return gitstate.CommonDir(dir) == common && len(target.Data) > 0 && (a.last.path == head || a.last.path == branch) && !restored(branch).exists()
	}
	isBranch := func(path string) bool {
		return strings.HasPrefix(path, gitPath(common, branchPrefix)) && restored(path).exists()
	}
	return slices.ContainsFunc(gitstate.Within(common), isUnborn) && slices.ContainsFunc(slices.Collect(maps.Keys(p.presentGit(common))), isBranch)
}

func (g *gitPlan) recreates(dir string) bool {
	folder := g.byPath[gitPath(dir, "")]
	return folder != nil && folder.want.exists()
}

// folderOf returns the action that makes or removes the directory of an item, if there is one.
func (g *gitPlan) folderOf(a *gitAction) *gitAction {
	if folder := g.byPath[gitPath(a.dir, "")]; folder != nil && a.item != "" && !folder.now.same(folder.want) {
		return folder
	}
	return nil
}

// keepLaterStaging makes the undo of one step keep what has since been staged at other paths.
func (p *plan) keepLaterStaging(a *gitAction) bool {
	if !p.request.Only || a.item != gitstate.Index || a.last.after.skipReason != covered {
		return false
	}
	base, baseErr := p.loadValue(a.last.after)
	now, nowErr := p.loadValue(a.now)
	want, wantErr := p.loadValue(a.want)
	merged, ok := gitstate.MergeIndex(base, now, want)
	if !ok || cmp.Or(baseErr, nowErr, wantErr) != nil {
		return false
	}
	stored := p.storeValue(merged)
	if stored.skipReason == covered {
		a.want = stored
	}
	return stored.skipReason == covered
}

func (p *plan) blocksGit(a *gitAction) bool {
	return cmp.Or(p.git.folderOf(a), a).conflict != "" && !p.request.Force
}

// leavesGit reports whether the restore does not make an action on git's state.
func (p *plan) leavesGit(a *gitAction) bool {
	return !p.request.Git || a.obstacle != "" || p.blocksGit(a)
}

// doableGit returns the actions on git's state that the restore makes.
func (p *plan) doableGit() []*gitAction {
	return slices.DeleteFunc(slices.Clone(p.git.needed), p.leavesGit)
}

// leavesGitOf reports whether some of what a step did to git's state stays.
func (p *plan) leavesGitOf(step Step) bool {
	return slices.ContainsFunc(p.git.needed, func(a *gitAction) bool { return slices.Contains(a.steps, step.ID) && p.leavesGit(a) })
}

// addGitConflicts adds to a report what is known of git's state before any action is made.
func (p *plan) addGitConflicts(report *Report) {
	var unasked []string
	for _, a := range p.git.needed {
		switch name := p.gitName(a.last.path); {
		case p.git.folderOf(a) != nil:
		case !p.request.Git:
			unasked = append(unasked, name)
		case p.blocksGit(a):
			report.Conflicts = append(report.Conflicts, Line{Path: name, Note: a.conflict})
		}
	}
	if len(unasked) == 0 {
		return
	}
	repeat := p.options.Names.Sprintf("id %d and %s", p.first, WithGit)
	if p.request.To != "" { // A point cannot be combined with an id.
		repeat = p.options.Names.Sprintf("%s", WithGit)
	}
	report.Left = append(report.Left, Line{Path: listSome(unasked), Note: "to put that back, repeat this with " + repeat})
}

// addGitResults adds what became of each action to the report, and returns how many failed.
func (p *plan) addGitResults(report *Report) (failed int) {
	for _, a := range p.git.needed {
		switch line := (Line{Path: p.gitName(a.last.path), Note: a.obstacle}); {
		case !p.request.Git || p.blocksGit(a):
		case a.obstacle != "":
			report.Left, failed = append(report.Left, line), failed+1
		case p.git.folderOf(a) != nil:
		case a.want.exists():
			report.Restored = append(report.Restored, line)
		default:
			report.Removed = append(report.Removed, line)
		}
	}
	return failed
}

// newestFileStep returns the newest step that is a restore or changed more than git's state, or else
// fallback. To make or delete a repository is more: an undo after rm -rf .git is not meant for an older step.
func (h *History) newestFileStep(fallback []Step) []Step {
	steps, _ := h.store.heads() // The caller has just listed them.
	for _, step := range slices.Backward(steps) {
		_, changes, err := h.store.readChanges(step.ID)
		if err != nil || step.Exact || slices.ContainsFunc(changes, change.isWholeRepository) || worthKeeping(slices.DeleteFunc(changes, change.isGit)) {
			return []Step{step}
		}
	}
	return fallback
}

// passedOver tells of the newer steps that a restore of files only did not choose.
func (p *plan) passedOver() string {
	newest, err := p.store.stepsFrom(0)
	if err != nil || p.request.ID != 0 || p.request.To != "" || newest[0].ID == p.first {
		return ""
	}
	return p.options.Names.Sprintf("Checkpoint %d is newer, but changed only git's state; to undo it, give its id and %s.", newest[0].ID, WithGit)
}
