package files

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// Moved is the outcome of a move.
type Moved struct {
	From, To roots.Path
	// Replaced is set when a file at To was overwritten.
	Replaced bool
}

// Move renames a file, a directory or a link itself, also across roots and
// mounts, and makes the destination's parents. With overwrite it replaces a
// file, but never a directory. Without it, an existing destination is refused, because replacing
// that would lose work silently.
func (w *Workspace) Move(ctx context.Context, source, destination string, overwrite bool) (m Moved, err error) {
	if m.From, err = w.roots.ResolveEntry(source); err != nil {
		return m, err
	}
	m.From, _ = m.From.Lookalike()
	if err := checkRemovable(source, m.From); err != nil {
		return m, err
	}
	if m.To, err = w.roots.ResolveEntry(destination); err != nil {
		return m, err
	}
	if err := m.To.CheckWrite(); err != nil {
		return m, err
	}
	if m.From.Contains(m.To) {
		return m, fault.New(fault.InvalidArgument, "cannot move %s onto or into itself", m.From).Next("Choose another destination.")
	}
	if existing, ok := m.To.Lookalike(); ok && existing.Abs != m.From.Abs {
		return m, refuseLookalike(roots.Exists, destination, existing)
	}
	var flags uint
	err = w.Change(ctx, []roots.Path{m.From, m.To}, func() error {
		from, err := m.From.Lstat()
		if err != nil {
			return roots.Explain("move", m.From.Abs, err)
		}
		if flags, err = m.checkDestination(&from, overwrite); err != nil {
			return err
		}
		if isDir(&from) {
			return checkTree(ctx, m.From, m.checkMovedEntry)
		}
		if strings.HasSuffix(destination, "/") {
			return fault.New(fault.InvalidArgument, "the destination %s ends in a slash, but the source is no directory", destination).
				Next("Give the whole new path, such as %s.", m.To.Join(m.From.Name()))
		}
		if err := m.From.CheckExtension(); err != nil {
			return err
		}
		return m.To.CheckExtension()
	}, func() error { return roots.Explain("move", m.From.Abs+" to "+m.To.Abs, m.apply(ctx, flags)) })
	return m, err
}

// checkDestination returns the flags for the rename.
func (m *Moved) checkDestination(from *unix.Stat_t, overwrite bool) (flags uint, err error) {
	to, err := m.To.Lstat()
	same := idOf(from) == idOf(&to)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !m.To.ContainsRoot():
		return unix.RENAME_NOREPLACE, nil
	case err != nil:
		return 0, roots.Explain("move to", m.To.Abs, err)
	case same && (isDir(from) || from.Nlink == 1) && strings.EqualFold(m.From.Abs, m.To.Abs):
		return 0, nil // Only the case changes, on a file system that ignores case.
	case same:
		return 0, fault.New(roots.Exists, "%s and %s are the same file", m.From, m.To).Next("Delete the name that you do not want.")
	case isDir(&to):
		return 0, fault.New(roots.Exists, "the destination %s is a directory", m.To).
			Next("Give the whole new path, such as %s.", m.To.Join(m.From.Name()))
	case isDir(from):
		return 0, fault.New(roots.Exists, "%s already exists, and a directory never replaces a file", m.To).Next("Delete it first.")
	case !overwrite:
		return 0, fault.New(roots.Exists, "%s already exists", m.To).Next("Set overwrite to replace it, or choose another name.")
	}
	if target, err := m.From.Follow(); err == nil && target.Abs == m.To.Abs {
		return 0, fault.New(roots.Exists, "%s is a link to %s, whose content the move would destroy", m.From, m.To).
			Next("Delete the link instead.")
	}
	m.Replaced = true
	return 0, nil
}

// checkMovedEntry refuses to move an entry out from under a hide or protect rule, or under
// one. A hidden file may move with its directory if it stays hidden.
func (m *Moved) checkMovedEntry(from roots.Path, _ bool) error {
	to := m.To.Join(strings.TrimPrefix(from.Abs, m.From.Abs+"/"))
	for _, p := range []roots.Path{from, to} {
		if p.Protected() || p.Hidden() && from.Hidden() != to.Hidden() {
			return p.CheckWrite()
		}
	}
	return nil
}

func (m *Moved) apply(ctx context.Context, flags uint) (err error) {
	from, err := m.From.Parent().OpenDir()
	if err != nil {
		return err
	}
	defer from.Close()
	to, made, err := m.To.Parent().MakeDir()
	defer func() {
		if err != nil {
			removeCreated(made)
		}
	}()
	if err != nil {
		return err
	}
	defer to.Close()
	if err := rename(from, m.From.Name(), to, m.To.Name(), flags); !errors.Is(err, unix.EXDEV) {
		return err
	}

	// A rename cannot cross mounts, so copy. The source stays until a whole copy has the new
	// name.
	if err := unix.Access(m.From.Parent().Abs, unix.W_OK); err != nil {
		return err
	}
	temporary := TemporaryName()
	if err = copyEntry(ctx, from, m.From.Name(), to, temporary); err == nil {
		err = rename(to, temporary, to, m.To.Name(), flags)
	}
	if err != nil {
		_ = removeEntry(to, temporary)
		return err
	}
	if err := removeEntry(from, m.From.Name()); err != nil {
		return fault.New(roots.IOFailed, "%s was copied whole to %s, but could not then be removed: %w", m.From, m.To, err).
			Next("Use the copy, and delete what is left of the source.")
	}
	return nil
}

func rename(from roots.Dir, name string, to roots.Dir, newName string, flags uint) error {
	err := unix.Renameat2(from.FD(), name, to.FD(), newName, flags)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) {
		// Network mounts and Docker Desktop's do not support the flags. The destination has
		// already been checked.
		return unix.Renameat(from.FD(), name, to.FD(), newName)
	}
	return err
}
