package roots

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	errReplaced   = errors.New("it was moved or replaced during the call")
	errNotRegular = errors.New("it is a pipe, a socket or a device")
)

// Dir is an open directory. Its methods take the name of one entry and follow no link, so they
// cannot reach anything outside it. They return the system's errors, which callers pass to
// Explain.
type Dir struct{ fd int }

// OpenDir opens p as a directory.
func (p Path) OpenDir() (Dir, error) {
	// O_NONBLOCK saves the four system calls with which package os would set and clear it.
	file, err := p.Root.handle.OpenFile(p.Rel, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if err != nil {
		if _, isErrno := errors.AsType[unix.Errno](err); !isErrno {
			err = errReplaced // os.Root met a link that leads out.
		}
		return Dir{}, err
	}
	defer file.Close()
	// os.Root follows links that stay inside it. p had no link in it when the policy was
	// checked, so ask the kernel whether the open led somewhere else. Without /proc this check
	// is skipped, but os.Root still keeps the open inside the root.
	opened, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
	if err == nil && !strings.EqualFold(opened, p.Abs) {
		return Dir{}, errReplaced
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return Dir{fd}, err
}

// MakeDir opens p as a directory, first making it and any missing parents.
// It returns those that it made, outermost first, even when it then fails.
func (p Path) MakeDir() (dir Dir, made []Path, err error) {
	if dir, err = p.OpenDir(); !errors.Is(err, fs.ErrNotExist) || p.Rel == "." {
		return dir, nil, err
	}
	parent, made, err := p.Parent().MakeDir()
	if err != nil {
		return Dir{}, made, err
	}
	defer parent.Close()
	switch err := unix.Mkdirat(parent.fd, p.Name(), 0o777); {
	case err == nil:
		made = append(made, p)
	case !errors.Is(err, fs.ErrExist):
		return Dir{}, made, err
	}
	dir, err = parent.Sub(p.Name())
	return dir, made, err
}

// Open opens p, which must be a regular file, for reading.
func (p Path) Open() (*os.File, unix.Stat_t, error) {
	dir, err := p.Parent().OpenDir()
	if err != nil {
		return nil, unix.Stat_t{}, err
	}
	defer dir.Close()
	return dir.OpenRegular(p.Name(), os.O_RDONLY)
}

// Lstat describes p itself, and not what it may link to.
func (p Path) Lstat() (unix.Stat_t, error) {
	dir, err := p.Parent().OpenDir()
	if err != nil {
		return unix.Stat_t{}, err
	}
	defer dir.Close()
	return dir.Lstat(p.Name())
}

// FD returns the descriptor, for system calls such as openat.
func (d Dir) FD() int { return d.fd }

// Close releases the directory.
func (d Dir) Close() error { return unix.Close(d.fd) }

// Sub opens a directory in d.
func (d Dir) Sub(name string) (Dir, error) {
	fd, err := d.OpenFD(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	return Dir{fd}, err
}

// OpenFD opens an entry and returns its descriptor, which is cheaper than an os.File. It does
// not block on a pipe.
func (d Dir) OpenFD(name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(d.fd, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, mode)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// OpenRegular opens an entry that must be a regular file.
func (d Dir) OpenRegular(name string, flags int) (*os.File, unix.Stat_t, error) {
	// Check the type first, because merely opening a device or a pipe can have side effects.
	stat, err := d.Lstat(name)
	if err == nil {
		err = CheckRegular(&stat)
	}
	if err != nil {
		return nil, stat, err
	}
	fd, err := d.OpenFD(name, flags, 0)
	if err != nil {
		return nil, stat, err
	}
	if err = unix.Fstat(fd, &stat); err == nil {
		err = CheckRegular(&stat)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, stat, err
	}
	return os.NewFile(uintptr(fd), name), stat, nil
}

// CheckRegular returns an error, for Explain, unless stat describes a regular file.
func CheckRegular(stat *unix.Stat_t) error {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return nil
	case unix.S_IFDIR:
		return unix.EISDIR
	case unix.S_IFLNK:
		return errReplaced
	}
	return errNotRegular
}

// Lstat describes an entry without following a link.
func (d Dir) Lstat(name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(d.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// Names lists up to limit entries, or with 0 all of them, in no order.
func (d Dir) Names(limit int) ([]string, error) {
	fd, err := d.OpenFD(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	listing := os.NewFile(uintptr(fd), ".")
	defer listing.Close()
	names, err := listing.Readdirnames(limit)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return names, err
}

// Readlink gives the text of a symbolic link.
func (d Dir) Readlink(name string) (string, error) {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(d.fd, name, target)
	if err != nil {
		return "", err
	}
	return string(target[:n]), nil
}
