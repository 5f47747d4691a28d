// Package lockfile lets processes that share a directory see what the others
// are doing, and what one was doing when it was killed.
//
// A process announces something by creating a file and keeping it locked. The
// kernel drops the lock when the process dies, so a file that is not locked is
// stale. Unlike a pid, a lock also holds across containers that share a volume.
package lockfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// draftPrefix starts the name of a file that is not locked yet.
const draftPrefix = "."

// File is a lock file that this process holds.
type File struct {
	path string
	lock *flock.Flock
}

// Create makes the file at path, and its directory if that is missing. The file
// gets its name only after it is written and locked, so nobody sees it stale.
func Create(path string, content []byte) (*File, error) {
	dir, name := filepath.Split(path)
	draft := dir + draftPrefix + name
	err := os.WriteFile(draft, content, 0o600)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(dir, 0o700) == nil {
		err = os.WriteFile(draft, content, 0o600)
	}
	f := &File{path: draft, lock: flock.New(draft)}
	if err == nil {
		err = f.lock.Lock()
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		f.Remove()
		return nil, err
	}
	f.path = path
	return f, nil
}

// Path is where the file is.
func (f *File) Path() string { return f.path }

// Remove deletes and unlocks the file. It does nothing to a nil File.
func (f *File) Remove() {
	if f != nil {
		_ = os.Remove(f.path) // If this fails, the file is stale and a reader removes it.
		f.Abandon()
	}
}

// Abandon unlocks the file and leaves it, as the death of this process would.
func (f *File) Abandon() {
	_ = f.lock.Unlock() // The lock ends with the process in any case.
}

// Entry is a lock file of any process.
type Entry struct {
	Name, Path string
	Content    []byte
	// Stale means that the process that created the file no longer holds it.
	Stale bool
}

// List reads the lock files in dir. A missing directory has none.
func List(dir string) ([]Entry, error) {
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []Entry
	for _, file := range files {
		if strings.HasPrefix(file.Name(), draftPrefix) {
			continue
		}
		// A file that cannot be read has just been removed.
		if entry, err := read(dir, file.Name()); err == nil {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

func read(dir, name string) (entry Entry, err error) {
	entry = Entry{Name: name, Path: filepath.Join(dir, name)}
	// The test takes a shared lock, so that one reader does not mistake another for the owner.
	probe := flock.New(entry.Path, flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	if entry.Stale, err = probe.TryRLock(); err == nil {
		entry.Content, err = os.ReadFile(entry.Path)
	}
	return entry, err
}

// Remove deletes a stale file. If it cannot, the next reader finds the file again.
func (e Entry) Remove() { _ = os.Remove(e.Path) }
