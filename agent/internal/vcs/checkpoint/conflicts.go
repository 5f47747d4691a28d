package checkpoint

import (
	"context"
	"slices"
	"strconv"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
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

// Conflicts lists the conflicts that a restore would meet. It changes nothing.
func (h *History) Conflicts(ctx context.Context, request Request) (conflicts []FileConflict, err error) {
	request.Force, request.SkipConflicts = false, false
	err = h.withPlan(ctx, request, func(p *plan, actions []*action) error {
		for _, a := range slices.DeleteFunc(actions, func(a *action) bool { return !p.blocks(a) }) {
			conflict := FileConflict{Name: h.name(a.path.Abs, a.now), Reason: a.conflict, history: h, path: a.path.Abs, now: a.now, want: a.want}
			if !h.hidden(a.path.Abs) {
				conflict.Path = a.path.Abs
			}
			conflicts = append(conflicts, conflict)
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

// RevertFile returns one path to how it was at a point, as a step of the named tool. It is
// Restore for that path, so a later change by somebody else needs force.
func (h *History) RevertFile(ctx context.Context, tool string, to Point, path string, force bool) (*Report, error) {
	p, ok := h.locate(path)
	if !ok {
		return nil, fault.New(fault.InvalidArgument, "%q is not a path in the workspace", clip(path)).Next("Give the absolute path of a changed file.")
	}
	request := Request{Tool: tool, To: to, Paths: []roots.Path{p}, Force: force}
	if to == "" {
		steps, err := h.store.ids()
		if err != nil {
			return nil, unusable(err)
		}
		if len(steps) > 0 {
			request.To = Point(strconv.Itoa(steps[0] - 1))
		}
	}
	return h.Restore(ctx, request)
}
