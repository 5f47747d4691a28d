package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// While a file is written in place, a directory under rescueDir in the state directory holds
// the file's path and its old content.
const (
	rescueDir     = "rescue/v1"
	rescuePath    = "path"
	rescueContent = "content"
)

// Rescue is the old content of a file whose write in place did not finish.
type Rescue struct {
	// Path is the file, which may hold a mix of old and new.
	Path string
	// Copy holds the old content.
	Copy string
}

// Rescues lists the copies that interrupted writes have left. They are not restored
// automatically, because the file may have been repaired or changed since.
func (w *Workspace) Rescues() (rescues []Rescue) {
	top := filepath.Join(w.options.StateDir, rescueDir)
	entries, _ := os.ReadDir(top)
	for _, entry := range entries {
		if path, err := os.ReadFile(filepath.Join(top, entry.Name(), rescuePath)); err == nil {
			rescues = append(rescues, Rescue{Path: string(path), Copy: filepath.Join(top, entry.Name(), rescueContent)})
		}
	}
	return rescues
}

// inPlace rewrites a file whose links, mount or owner a rename would lose.
func (w *Workspace) inPlace(dir roots.Dir, r replacement) error {
	file, old, err := dir.OpenRegular(r.path.Name(), os.O_RDWR)
	if err != nil {
		return err
	}
	defer file.Close()
	saved, err := w.save(r.path, file)
	if err != nil {
		return fault.New(roots.IOFailed, "%s must be written in place, and its old content could not be saved first: %w", r.path, err).
			Next("Nothing was changed. Free some space in the state directory, or choose another with %s.", roots.StateDirSetting)
	}
	if err = r.checkUnchanged(dir); err == nil {
		if err = overwrite(file, []byte(r.content), old.Size); err != nil && restoreOld(file, saved, old.Size) != nil {
			return fault.New(roots.IOFailed, "writing %s failed part of the way (%w), and so did putting it back", r.path, err).
				Next("Ask the user to copy the old content from %s.", filepath.Join(saved, rescueContent))
		}
	}
	_ = os.RemoveAll(saved) // If this fails, the next start reports the copy.
	if err != nil {
		return err
	}
	if r.perm != nil && *r.perm&permBits != old.Mode&permBits {
		return unix.Fchmod(int(file.Fd()), *r.perm&permBits)
	}
	if old.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
		// A write clears these bits, and only the owner may set them again.
		_ = unix.Fchmod(int(file.Fd()), old.Mode&permBits)
	}
	return nil
}

// save copies file to a new directory in the state directory.
func (w *Workspace) save(p roots.Path, file *os.File) (saved string, err error) {
	top := filepath.Join(w.options.StateDir, rescueDir)
	if err := os.MkdirAll(top, 0o700); err != nil {
		return "", err
	}
	if saved, err = os.MkdirTemp(top, ""); err != nil {
		return "", err
	}
	duplicate, err := os.OpenFile(filepath.Join(saved, rescueContent), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		_, err = io.Copy(duplicate, file)
		err = errors.Join(err, duplicate.Sync(), duplicate.Close())
	}
	if err == nil {
		// The path is written last, so that its presence shows that the copy is complete.
		err = os.WriteFile(filepath.Join(saved, rescuePath), []byte(p.Abs), 0o600)
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(saved))
	}
	return saved, nil
}

// overwrite first writes the part that needs new space, so that a full disk fails the write
// before any old byte has changed.
func overwrite(file *os.File, content []byte, oldSize int64) error {
	size := int64(len(content))
	shared := min(size, oldSize)
	if _, err := file.WriteAt(content[shared:], shared); err != nil {
		return err
	}
	if _, err := file.WriteAt(content[:shared], 0); err != nil {
		return err
	}
	if err := file.Truncate(size); err != nil {
		return err
	}
	return file.Sync()
}

func restoreOld(file *os.File, saved string, size int64) error {
	old, err := os.Open(filepath.Join(saved, rescueContent))
	if err != nil {
		return err
	}
	defer old.Close()
	if err := file.Truncate(size); err != nil {
		return err
	}
	if _, err := io.Copy(io.NewOffsetWriter(file, 0), old); err != nil {
		return err
	}
	return file.Sync()
}
