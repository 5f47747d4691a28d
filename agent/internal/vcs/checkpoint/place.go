package checkpoint

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
)

var errRaced = errors.New("it changed during the restore")

// open opens the parent, and checks that the entry is still what was saved, or
// is gone if it had to make way.
func (m *move) open() (roots.Dir, unix.Stat_t, error) {
	dir, err := m.path.Parent().OpenDir()
	if err != nil {
		return dir, unix.Stat_t{}, err
	}
	stat, err := dir.Lstat(m.path.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return dir, unix.Stat_t{}, nil
	}
	if now := stateOf(&stat, time.Now()); err == nil && (now.kind() != m.now.kind() || !now.isDir() && !now.unwritten(m.now)) {
		// Restoring another name of the same file has done this one too.
		if stat.Nlink < 2 || now.inode != m.want.inode || now.size != m.want.size {
			err = errRaced
		}
	}
	if err != nil {
		_ = dir.Close() // It was only read.
	}
	return dir, stat, err
}

func remove(m *move) error {
	dir, stat, err := m.open()
	if err != nil {
		return err
	}
	defer dir.Close()
	switch {
	case stat.Mode == 0:
		return nil
	case m.now.isDir():
		return unix.Unlinkat(dir.FD(), m.path.Name(), unix.AT_REMOVEDIR)
	}
	return unix.Unlinkat(dir.FD(), m.path.Name(), 0)
}

// place puts back a directory, a link or a file.
func (p *plan) place(m *move) error {
	dir, stat, err := m.open()
	if err != nil {
		return err
	}
	defer dir.Close()
	// A hard link is kept only if it was there before: writing through a new
	// one would change the file that it was made from.
	sameFile := m.want.isFile() && m.now.isFile() && (stat.Nlink == 1 && m.now.owner == m.want.owner || stat.Ino == m.want.inode)
	var content bytes.Buffer
	switch {
	case m.want.isDir() && stat.Mode != 0:
		return nil
	case m.want.isDir():
		if err = unix.Mkdirat(dir.FD(), m.path.Name(), m.want.mode&permBits|0o700); err == nil {
			handBack(dir, m.path.Name(), m.want)
		}
		return err
	case sameFile && m.want.hash == m.now.hash:
		return chmod(m.path, m.want.mode)
	case sameFile && m.want.size <= p.options.MaxFileSize:
		if err := p.objects.copyTo(&content, m.want.hash); err != nil {
			return err
		}
		return p.files.Replace(m.path, content.Bytes(), m.want.mode&permBits)
	}
	draft := files.TemporaryName()
	if m.want.isFile() {
		err = p.writeFile(dir, draft, m.want)
	} else if err = p.objects.copyTo(&content, m.want.hash); err == nil {
		err = unix.Symlinkat(content.String(), dir.FD(), draft)
		handBack(dir, draft, m.want)
	}
	if err == nil {
		err = unix.Renameat(dir.FD(), draft, dir.FD(), m.path.Name())
	}
	if err != nil {
		_ = unix.Unlinkat(dir.FD(), draft, 0) // It need not exist.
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
		mode &^= unix.S_ISUID | unix.S_ISGID // It must not run as us in its owner's place.
	}
	if err = p.objects.copyTo(file, want.hash); err == nil {
		err = unix.Fchmod(fd, mode)
	}
	return errors.Join(err, file.Close())
}

// handBack gives a new entry its old owner, if it had one and this user may.
func handBack(dir roots.Dir, name string, want state) {
	if want.inode != 0 {
		_ = unix.Fchownat(dir.FD(), name, int(want.owner.uid), int(want.owner.gid), unix.AT_SYMLINK_NOFOLLOW)
	}
}

// chmod follows no link, and needs no permission on the entry itself.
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
