package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

const permBits = 0o7777

// errNoRename means that the file must be written in place, because a rename would fail or
// would lose its owner or attributes.
var errNoRename = errors.New("the file cannot be replaced by a rename")

// replacement is the new content of one file.
type replacement struct {
	path    roots.Path
	content string
	// perm, if set, is the mode to give the file. Otherwise it keeps its own, or a new one
	// follows the umask.
	perm *uint32
	// readFrom, if set, describes the file as it was when it was read to compute content.
	readFrom *unix.Stat_t
}

// Replace makes p a regular file with content and the permission bits perm, as safely as Write
// does, and creates its parents. It applies no policy and takes no lock, so it must be called
// inside a Change.
func (w *Workspace) Replace(p roots.Path, content []byte, perm uint32) error {
	return w.replace(replacement{path: p, content: string(content), perm: &perm})
}

func (w *Workspace) replace(r replacement) error {
	dir, made, err := r.path.Parent().MakeDir()
	if err == nil {
		defer dir.Close()
		err = w.replaceIn(dir, r)
	}
	if err != nil {
		removeCreated(made)
	}
	return roots.Explain("write", r.path.String(), err)
}

func (w *Workspace) replaceIn(dir roots.Dir, r replacement) error {
	old, err := dir.Lstat(r.path.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return r.byRename(dir, nil)
	} else if err != nil {
		return err
	}
	if err := roots.CheckRegular(&old); err != nil {
		return err
	}
	if old.Nlink <= 1 {
		if err := r.byRename(dir, &old); !errors.Is(err, errNoRename) {
			return err
		}
	}
	return w.inPlace(dir, r)
}

const (
	temporaryPrefix = ".bulkhead-"
	temporarySuffix = ".tmp"
	temporaryRandom = 12
)

// TemporaryName gives a new name for a temporary file that will be renamed into place.
func TemporaryName() string { return temporaryPrefix + rand.Text()[:temporaryRandom] + temporarySuffix }

// IsTemporary reports whether name is one that TemporaryName gives. Such a file is left behind
// only if the agent is killed.
func IsTemporary(name string) bool {
	return len(name) == len(temporaryPrefix)+temporaryRandom+len(temporarySuffix) &&
		strings.HasPrefix(name, temporaryPrefix) && strings.HasSuffix(name, temporarySuffix)
}

// byRename writes a new file beside the old one, if any, and swaps it in. It does not sync, so
// what a power cut leaves depends on the file system.
func (r replacement) byRename(dir roots.Dir, old *unix.Stat_t) (err error) {
	temporary, mode := TemporaryName(), uint32(0o600)
	if old == nil && r.perm == nil {
		mode = 0o666
	}
	fd, err := dir.OpenFD(temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode)
	if err != nil {
		return asNoRename(err, old)
	}
	defer func() {
		if err != nil {
			_ = unix.Unlinkat(dir.FD(), temporary, 0)
		}
	}()
	file := os.NewFile(uintptr(fd), temporary)
	defer file.Close()
	if _, err := file.WriteString(r.content); err != nil {
		return err
	}
	if old != nil && copyAttributes(dir, r.path.Name(), old, fd) != nil {
		return errNoRename
	}
	if r.perm != nil {
		if err := unix.Fchmod(fd, *r.perm&permBits); err != nil {
			return err
		}
	}
	// A network file system may report a full disk only now.
	if err := file.Close(); err != nil {
		return err
	}
	if err := r.checkUnchanged(dir); err != nil {
		return err
	}
	return asNoRename(unix.Renameat(dir.FD(), temporary, dir.FD(), r.path.Name()), old)
}

// asNoRename returns errNoRename for the failures that writing in place avoids: a directory
// that we may not write, and a file that is a mount point.
func asNoRename(err error, old *unix.Stat_t) error {
	errno, _ := errors.AsType[unix.Errno](err)
	if old != nil && slices.Contains([]unix.Errno{unix.EACCES, unix.EPERM, unix.EROFS, unix.EBUSY, unix.EXDEV}, errno) {
		return errNoRename
	}
	return err
}

// checkUnchanged refuses to overwrite what an editor or a command has just saved.
func (r replacement) checkUnchanged(dir roots.Dir) error {
	if r.readFrom == nil {
		return nil
	}
	now, err := dir.Lstat(r.path.Name())
	if err != nil || now.Ino != r.readFrom.Ino || now.Size != r.readFrom.Size || now.Mtim != r.readFrom.Mtim {
		return fault.New(roots.Changed, "another program changed %s during the call", r.path).
			Next("Its change was kept and ours was not made. Read the file and try again.")
	}
	return nil
}

// copyAttributes copies the owner, the mode and the extended attributes, which include ACLs,
// from the entry name to the open file to.
func copyAttributes(dir roots.Dir, name string, old *unix.Stat_t, to int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(to, &stat); err != nil {
		return err
	}
	if stat.Uid != old.Uid || stat.Gid != old.Gid {
		if err := unix.Fchown(to, int(old.Uid), int(old.Gid)); err != nil {
			return err
		}
	}
	from, err := dir.OpenFD(name, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(from) //nolint:errcheck // It is only read.
	// The new file may have inherited an ACL that the old one did not have.
	_ = unix.Fremovexattr(to, "system.posix_acl_access")
	if err := copyExtended(from, to); err != nil {
		return err
	}
	return unix.Fchmod(to, old.Mode&permBits)
}

func copyExtended(from, to int) error {
	if size, _ := unix.Flistxattr(from, nil); size <= 0 {
		return nil // The file has none, or its file system does not support them.
	}
	buffer := make([]byte, 64<<10) // This is the kernel's limit, both for the list and for a value.
	size, err := unix.Flistxattr(from, buffer)
	if err != nil {
		return err
	}
	for name := range strings.FieldsFuncSeq(string(buffer[:size]), func(r rune) bool { return r == 0 }) {
		if size, err = unix.Fgetxattr(from, name, buffer); err != nil {
			return err
		}
		if err := unix.Fsetxattr(to, name, buffer[:size], 0); err != nil {
			return err
		}
	}
	return nil
}
