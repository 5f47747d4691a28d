package checkpoint

import (
	"context"
	"slices"

	"github.com/aymanbagabas/go-udiff"
)

// FileConflict is a path that stops a restore.
type FileConflict struct {
	// Name is the path as it may be shown. Path is absolute, and empty if the file is hidden.
	Name, Path, Reason string

	history   *History
	path      string
	now, want state
}

// Version is a file's text at one time. If Why is set, it says why there is none to show.
type Version struct {
	Exists    bool
	Text, Why string
}

// DiffTo returns the unified diff from one version to another.
func (v Version) DiffTo(other Version) string {
	unified, _ := udiff.ToUnified("a", "b", v.Text, lineEdits(v.Text, other.Text), udiff.DefaultContextLines) // The edits fit the text.
	return unified
}

// Conflicts lists the conflicts that a restore would meet. It changes nothing.
func (h *History) Conflicts(ctx context.Context, request Request) (conflicts []FileConflict, err error) {
	request.Force, request.SkipConflicts = false, false
	err = h.withPlan(ctx, request, func(p *plan, actions []*action) error {
		for _, a := range slices.DeleteFunc(actions, func(a *action) bool { return !p.blocks(a) }) {
			conflicts = append(conflicts, FileConflict{
				Name: h.name(a.path, a.now), Path: h.unlessHidden(a.path), Reason: a.conflict, history: h, path: a.path, now: a.now, want: a.want,
			})
		}
		var git Report
		p.addGitConflicts(&git)
		for _, line := range git.Conflicts {
			conflicts = append(conflicts, FileConflict{Name: line.Path, Reason: line.Note, history: h})
		}
		return nil
	})
	return conflicts, err
}

// Versions reads the file as the conflict found it, and as force would leave it.
func (c FileConflict) Versions() (now, restored Version) {
	read := func(s state) Version {
		v := Version{Exists: s.exists()}
		switch {
		case s.isDir():
			v.Why = "a folder"
		case !c.history.mayShow(c.path):
			v.Why = notShown
		default:
			v.Text, v.Why = c.history.textOf(s)
		}
		return v
	}
	return read(c.now), read(c.want)
}
