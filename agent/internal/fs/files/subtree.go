package files

import (
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/fault"
)

// checkTree applies check to everything below top. It refuses a tree that holds a git
// directory, or a directory that cannot be listed.
func checkTree(ctx context.Context, top roots.Path, check func(p roots.Path, isDir bool) error) error {
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	err := walk.Walker{
		Hidden: true,
		Visit: func(e *walk.Entry) bool {
			if e.Name == "HEAD" && e.Path.Parent().IsGitDir() {
				refuse(e.Path.Parent().CheckWrite())
			} else if err := check(e.Path, e.Kind == walk.Directory); err != nil {
				refuse(err)
			}
			return true
		},
		Unreadable: func(p roots.Path, err error) { refuse(roots.Explain("list", p.Abs, err)) },
	}.Walk(ctx, top)
	if refusal, ok := errors.AsType[*fault.Error](context.Cause(ctx)); ok {
		return refusal
	}
	return err
}

// eachName calls f for each entry of dir, and stops at the first error. Copying and removing
// cannot use package walk, because they must finish a directory's entries before the directory
// itself.
func eachName(dir roots.Dir, f func(name string) error) error {
	names, err := dir.Names(0)
	for i := 0; i < len(names) && err == nil; i++ {
		err = f(names[i])
	}
	return err
}

// removeEntry removes name with all that it holds.
func removeEntry(dir roots.Dir, name string) error {
	if stat, err := dir.Lstat(name); err != nil {
		return err
	} else if !isDir(&stat) {
		return unix.Unlinkat(dir.FD(), name, 0)
	}
	sub, err := dir.Sub(name)
	if err != nil {
		return err
	}
	defer sub.Close()
	if err := eachName(sub, func(child string) error { return removeEntry(sub, child) }); err != nil {
		return err
	}
	return unix.Unlinkat(dir.FD(), name, unix.AT_REMOVEDIR)
}

// copyEntry copies name with all that it holds, keeping modes and times, and
// owners as far as this user may.
func copyEntry(ctx context.Context, from roots.Dir, name string, to roots.Dir, newName string) error {
	stat, err := from.Lstat(name)
	if err != nil {
		return err
	}
	switch kind := walk.KindOf(stat.Mode); {
	case ctx.Err() != nil:
		err = ctx.Err()
	case kind == walk.Directory:
		err = copyDirectory(ctx, from, name, to, newName, &stat)
	case kind == walk.Link:
		var target string
		if target, err = from.Readlink(name); err == nil {
			err = unix.Symlinkat(target, to.FD(), newName)
		}
	default:
		err = copyFile(from, name, to, newName)
	}
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(to.FD(), newName, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

func copyDirectory(ctx context.Context, from roots.Dir, name string, to roots.Dir, newName string, stat *unix.Stat_t) error {
	source, err := from.Sub(name)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := unix.Mkdirat(to.FD(), newName, 0o700); err != nil {
		return err
	}
	target, err := to.Sub(newName)
	if err != nil {
		return err
	}
	defer target.Close()
	if err := eachName(source, func(child string) error { return copyEntry(ctx, source, child, target, child) }); err != nil {
		return err
	}
	return copyOwnerAndMode(source.FD(), target.FD(), stat)
}

func copyFile(from roots.Dir, name string, to roots.Dir, newName string) error {
	source, stat, err := from.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer source.Close()
	fd, err := to.OpenFD(newName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	target := os.NewFile(uintptr(fd), newName)
	defer target.Close()
	if _, err := io.Copy(target, source); err != nil {
		return err
	}
	if err := copyOwnerAndMode(int(source.Fd()), fd, &stat); err != nil {
		return err
	}
	return target.Close()
}

// copyOwnerAndMode does as mv does. If the copy cannot have the owner or the extended
// attributes, it goes without. Under another owner it loses its setuid and setgid bits.
func copyOwnerAndMode(from, to int, stat *unix.Stat_t) error {
	perm := stat.Mode & permBits
	if unix.Fchown(to, int(stat.Uid), int(stat.Gid)) != nil {
		perm &^= unix.S_ISUID | unix.S_ISGID
	}
	_ = copyExtended(from, to)
	return unix.Fchmod(to, perm)
}
