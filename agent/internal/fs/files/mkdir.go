package files

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// maxChildNames bounds the directories that one call can make below its path.
const maxChildNames = 5000

// Directory is the outcome for one directory of a MakeDirectories.
type Directory struct {
	Path roots.Path
	// Created is false where it was there already.
	Created bool
}

// MakeDirectories creates the directory name with its parents, and the children inside it. If
// any fails, none is left. The first result is for name.
func (w *Workspace) MakeDirectories(ctx context.Context, name string, children []string) ([]Directory, error) {
	names, nested := []string{name}, 0
	for _, child := range children {
		if nested += 1 + strings.Count(child, "/"); nested > maxChildNames {
			return nil, fault.New(fault.TooLarge, "the children's paths have more than %d names in all", maxChildNames).Next("Split them over several calls.")
		}
		if !filepath.IsLocal(child) {
			return nil, fault.New(fault.InvalidArgument, "the child %q does not lie inside %s", child, name).
				Next("Give each child as a relative path, such as src or docs/api.")
		}
		names = append(names, name+"/"+child)
	}
	if err := roots.CheckList(names); err != nil {
		return nil, err
	}
	var dirs []Directory
	var wanted []roots.Path
	for _, name := range names {
		p, err := w.roots.Resolve(name)
		if err != nil {
			return nil, err
		}
		stat, err := p.Lstat()
		absent := errors.Is(err, fs.ErrNotExist)
		switch {
		case absent:
			wanted, err = append(wanted, p), p.CheckWrite()
		case p.Hidden():
			err = p.CheckRead()
		case err == nil && !isDir(&stat):
			err = unix.EEXIST
		}
		if err != nil {
			return nil, roots.Explain("create the directory", p.Abs, err)
		}
		dirs = append(dirs, Directory{Path: p, Created: absent})
	}
	return dirs, w.Change(ctx, wanted, nil, func() error { return makeAll(wanted) })
}

func makeAll(wanted []roots.Path) error {
	var all []roots.Path
	for _, p := range wanted {
		dir, made, err := p.MakeDir()
		if all = append(all, made...); err != nil {
			removeCreated(all)
			return roots.Explain("create the directory", p.Abs, err)
		}
		_ = dir.Close()
	}
	return nil
}

// removeCreated removes the directories that a failed change created. One that is no longer
// empty stays, because another call is using it.
func removeCreated(made []roots.Path) {
	for _, p := range slices.Backward(made) {
		if dir, err := p.Parent().OpenDir(); err == nil {
			_ = unix.Unlinkat(dir.FD(), p.Name(), unix.AT_REMOVEDIR)
			_ = dir.Close()
		}
	}
}
