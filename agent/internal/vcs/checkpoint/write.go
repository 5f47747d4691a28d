package checkpoint

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
)

var errRaced = errors.New("it changed during the restore")

func (a *action) name() string { return path.Base(a.path) }

// openParent also checks that the entry is missing or is still the one that the plan saved.
func (p *plan) openParent(a *action) (roots.Dir, unix.Stat_t, error) {
	dir, err := p.pathOf(a).Parent().OpenDir()
	if err != nil {
		return dir, unix.Stat_t{}, err
	}
	stat, err := dir.Lstat(a.name())
	if errors.Is(err, fs.ErrNotExist) {
		return dir, unix.Stat_t{}, nil
	}
	if now := stateOf(&stat, time.Now()); err == nil && (now.kind() != a.now.kind() || !now.isDir() && !now.sameUnmodifiedFile(a.now)) {
		// The file may have changed because another of its hard links was just restored.
		if stat.Nlink < 2 || now.inode != a.want.inode || now.size != a.want.size {
			err = errRaced
		}
	}
	if err != nil {
		_ = dir.Close() // It was only read.
	}
	return dir, stat, err
}

func (p *plan) remove(a *action) error {
	dir, stat, err := p.openParent(a)
	if err != nil {
		return err
	}
	defer dir.Close()
	switch {
	case stat.Mode == 0:
		return nil
	case a.now.isDir():
		return unix.Unlinkat(dir.FD(), a.name(), unix.AT_REMOVEDIR)
	}
	return unix.Unlinkat(dir.FD(), a.name(), 0)
}

// place puts back a directory, a link or a file.
func (p *plan) place(a *action) error {
	dir, stat, err := p.openParent(a)
	if err != nil {
		return err
	}
	defer dir.Close()
	// The file is rewritten in place only if its hard links were there before the step.
	// Writing through a newer link would change another file too.
	sameFile := a.want.isFile() && a.now.isFile() && (stat.Nlink == 1 && a.now.owner == a.want.owner || stat.Ino == a.want.inode)
	var content bytes.Buffer
	switch {
	case a.want.isDir() && stat.Mode != 0:
		return nil
	case a.want.isDir():
		if err = unix.Mkdirat(dir.FD(), a.name(), a.want.mode&permBits|0o700); err == nil {
			restoreOwner(dir, a.name(), a.want)
		}
		return err
	case sameFile && a.want.hash == a.now.hash:
		return chmod(p.pathOf(a), a.want.mode)
	case sameFile && a.want.size <= p.options.MaxFileSize:
		if err := p.objects.copyTo(&content, a.want.hash); err != nil {
			return err
		}
		return p.files.Replace(p.pathOf(a), content.Bytes(), a.want.mode&permBits)
	}
	temp := files.TemporaryName()
	if a.want.isFile() {
		err = p.writeFile(dir, temp, a.want)
	} else if err = p.objects.copyTo(&content, a.want.hash); err == nil {
		err = unix.Symlinkat(content.String(), dir.FD(), temp)
		restoreOwner(dir, temp, a.want)
	}
	if err == nil {
		err = unix.Renameat(dir.FD(), temp, dir.FD(), a.name())
	}
	if err != nil {
		_ = unix.Unlinkat(dir.FD(), temp, 0) // It need not exist.
	}
	return err
}

func (p *plan) writeFile(dir roots.Dir, name string, want state) error {
	fd, err := dir.OpenFD(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	mode := want.mode & permBits
	if unix.Fchown(fd, int(want.owner.uid), int(want.owner.gid)) != nil {
		mode &^= unix.S_ISUID | unix.S_ISGID // With the wrong owner, it would run as this user.
	}
	if err = p.objects.copyTo(file, want.hash); err == nil {
		err = unix.Fchmod(fd, mode)
	}
	return errors.Join(err, file.Close())
}

// restoreOwner gives a new entry its old owner, if that is known and this user may set
// it.
func restoreOwner(dir roots.Dir, name string, want state) {
	if want.inode != 0 {
		_ = unix.Fchownat(dir.FD(), name, int(want.owner.uid), int(want.owner.gid), unix.AT_SYMLINK_NOFOLLOW)
	}
}

// chmod sets an entry's mode. It follows no link, and needs no permission on the entry itself.
func chmod(p roots.Path, mode uint32) error {
	dir, err := p.Parent().OpenDir()
	if err != nil {
		return err
	}
	defer dir.Close()
	fd, err := dir.OpenFD(p.Name(), unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd) //nolint:errcheck // Nothing is written through it.
	var stat unix.Stat_t
	switch err := unix.Fstat(fd, &stat); {
	case err != nil || stat.Mode == mode:
		return err
	case stat.Mode&unix.S_IFMT != mode&unix.S_IFMT:
		return errRaced
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode&permBits)
}
