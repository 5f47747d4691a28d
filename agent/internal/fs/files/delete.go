package files

import (
	"context"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// NotEmpty is the code for a directory that only a recursive call could delete.
const NotEmpty fault.Code = "DIRECTORY_NOT_EMPTY"

// Delete removes a file, a link or an empty directory. With recursive, if the settings allow
// it, it removes a directory with all that it holds, unless any of that is hidden or
// protected.
func (w *Workspace) Delete(ctx context.Context, name string, recursive bool) (roots.Path, error) {
	if err := ctx.Err(); err != nil {
		return roots.Path{}, roots.Explain("delete", name, err)
	}
	p, err := w.roots.ResolveEntry(name)
	if err == nil {
		err = checkRemovable(name, p)
	}
	if err != nil {
		return p, err
	}
	if existing, ok := p.Lookalike(); ok {
		return p, refuseLookalike(fault.NotFound, name, existing)
	}
	recursive = recursive && w.options.RecursiveDelete
	flags := 0
	return p, w.Change(ctx, []roots.Path{p}, func() error {
		stat, err := p.Lstat()
		switch {
		case err != nil:
			return roots.Explain("delete", p.Abs, err)
		case !isDir(&stat):
			return p.CheckExtension()
		case recursive:
			return checkTree(ctx, p, checkDeletable)
		}
		flags = unix.AT_REMOVEDIR
		return w.checkEmpty(p)
	}, func() error {
		dir, err := p.Parent().OpenDir()
		if err != nil {
			return roots.Explain("delete", p.Abs, err)
		}
		defer dir.Close()
		if recursive {
			return roots.Explain("delete all of", p.Abs, removeEntry(dir, p.Name()))
		}
		return roots.Explain("delete", p.Abs, unix.Unlinkat(dir.FD(), p.Name(), flags))
	})
}

// checkRemovable refuses to move or delete p, which the client called name.
func checkRemovable(name string, p roots.Path) error {
	if last := path.Base(name); (last == "." || last == "..") && !p.ContainsRoot() {
		return fault.New(fault.InvalidArgument, "%s ends in %q, which does not name an entry", name, last).
			Next("If %s is meant, give that path.", p)
	}
	if strings.HasSuffix(name, "/") {
		if stat, err := p.Lstat(); err == nil && roots.CheckRegular(&stat) == nil {
			return roots.Explain("find the directory", p.Abs, unix.ENOTDIR)
		}
	}
	if p.ContainsRoot() {
		return fault.New(roots.Protected, "%s is or holds an allowed directory or the state directory", p).
			Next("Move or delete the entries in it instead.")
	}
	return p.CheckWrite()
}

func checkDeletable(p roots.Path, isDir bool) error {
	switch {
	case p.Hidden():
		return fault.New(roots.Hidden, "the directory holds %s, which is hidden from file tools", p).
			Next("Ask the user to delete it, or to lift the rule with %s '!GLOB'.", roots.HideSetting)
	case p.Protected():
		return p.CheckWrite()
	case isDir:
		return nil
	}
	return p.CheckExtension()
}

func (w *Workspace) checkEmpty(p roots.Path) error {
	dir, err := p.OpenDir()
	if err != nil {
		return roots.Explain("delete", p.Abs, err)
	}
	defer dir.Close()
	if names, err := dir.Names(1); len(names) == 0 {
		return roots.Explain("delete", p.Abs, err)
	}
	if w.options.RecursiveDelete {
		return fault.New(NotEmpty, "the directory %s is not empty", p).Next("Set recursive to delete it with what it holds.")
	}
	return fault.New(NotEmpty, "the directory %s is not empty, and recursive deletion is off", p).
		Next("Delete its files by name, or ask the user to start the agent with %s.", RecursiveSetting)
}
