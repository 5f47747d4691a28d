// Package files reads and changes the files in a set of roots.
//
// Changes to one file are made one at a time. A refused call changes nothing,
// and a write leaves the old content or the new, with the file's mode, owner
// and links as they were.
package files

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/edit"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// The settings and operations that this package's errors refer to.
const (
	RecursiveSetting fault.Term = "recursive deletion"
	MakeDirectory    fault.Term = "the call that makes a directory"
	EditFile         fault.Term = "an edit"
)

// Options are the settings that limit file operations.
type Options struct {
	// MaxFileSize bounds the size of a file that is written or edited.
	MaxFileSize int64
	// RecursiveDelete allows deleting a directory with what it holds.
	RecursiveDelete bool
	// StateDir holds the locks that other agents see, and the old content of a
	// file while it is rewritten in place.
	StateDir string
}

// Workspace is the file operations on a set of roots. It is safe for
// concurrent use.
type Workspace struct {
	roots   *roots.Set
	options Options
	locks   *locks
	large   *sync.Mutex // See lockIfLarge.
}

// New returns the operations on set.
func New(set *roots.Set, options Options) *Workspace {
	return &Workspace{roots: set, options: options, locks: new(locks), large: new(sync.Mutex)}
}

// Through returns the same operations on a view of w's roots. The two share their locks.
func (w *Workspace) Through(view *roots.Set) *Workspace {
	other := *w
	other.roots = view
	return &other
}

// Observer is told of a change while its paths are locked. A directory in paths stands for all
// that it holds. Parent directories that are about to be created are listed too. One call may
// make several changes.
type Observer interface {
	// Before is called once the change has passed its checks.
	Before(paths []roots.Path)
	// After is called whether or not the change succeeded.
	After(paths []roots.Path)
}

type observerKey struct{}

// WithObserver returns a context whose changes are reported to o.
func WithObserver(ctx context.Context, o Observer) context.Context {
	return context.WithValue(ctx, observerKey{}, o)
}

// Change makes one change, and every operation that writes goes through it. It locks paths and
// all that lies below them. It then runs check, which may be nil and must change nothing. If
// that passes, it runs apply between the two calls to the context's Observer, which is not
// told of a change in a temporary directory.
func (w *Workspace) Change(ctx context.Context, paths []roots.Path, check, apply func() error) error {
	if len(paths) == 0 {
		return nil
	}
	unlock, err := w.lock(ctx, paths)
	if err != nil {
		return roots.Explain("lock", paths[0].String(), err)
	}
	defer unlock()
	if check != nil {
		if err := check(); err != nil {
			return err
		}
	}
	if observer, ok := ctx.Value(observerKey{}).(Observer); ok && paths[0].InWorkspace() {
		paths = withMissingParents(paths)
		observer.Before(paths)
		defer observer.After(paths)
	}
	return apply()
}

// withMissingParents puts before each path its parents that do not exist.
func withMissingParents(paths []roots.Path) (all []roots.Path) {
	listed := map[string]bool{}
	for _, p := range paths {
		first := len(all)
		for q := p; !listed[q.Abs] && (len(all) == first || q.Missing()); q = q.Parent() {
			all, listed[q.Abs] = append(all, q), true
		}
		slices.Reverse(all[first:])
	}
	return all
}

// file resolves name, and refuses it unless check and the allowed extensions permit it.
func (w *Workspace) file(name string, check func(roots.Path) error) (roots.Path, error) {
	p, err := w.roots.Resolve(name)
	if err == nil {
		err = check(p)
	}
	if err == nil {
		err = p.CheckExtension()
	}
	return p, err
}

func (w *Workspace) checkSize(p roots.Path, size int64) error {
	if size > w.options.MaxFileSize {
		return fault.New(fault.TooLarge, "at %d bytes, %s is over the limit of %d for a write or an edit", size, p, w.options.MaxFileSize).
			Next("Split it, or ask the user to raise %s.", edit.SizeSetting)
	}
	return nil
}

// refuseLookalike refuses to replace or delete a file that name only looks like.
func refuseLookalike(code fault.Code, name string, existing roots.Path) error {
	if err := existing.CheckRead(); err != nil {
		return err
	}
	return fault.New(code, "there is no %s, but there is %+q, which looks the same", name, existing.Abs).
		Next("Use that name exactly, or give it your spelling first: move it, with your spelling as both source and destination.")
}

func isDir(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }
