package walk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

// Kind is the type of an entry. For a link it is Link, whatever the target is.
type Kind uint8

// Other is a pipe, a socket or a device.
const (
	Other Kind = iota
	File
	Directory
	Link
)

// KindOf gives the kind for the mode of a stat.
func KindOf(mode uint32) Kind {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return File
	case unix.S_IFDIR:
		return Directory
	case unix.S_IFLNK:
		return Link
	}
	return Other
}

// Entry is one name in a walk.
type Entry struct {
	Path roots.Path
	Name string
	Kind Kind
	// Depth is 1 for the top's own entries.
	Depth int

	in *directory
}

// Dir returns the open directory that holds the entry. It is valid only during the visit.
func (e *Entry) Dir() roots.Dir { return e.in.handle }

// Stat describes the entry itself.
func (e *Entry) Stat() (unix.Stat_t, error) { return e.in.handle.Lstat(e.Name) }

// IsGit reports whether the entry is a .git, which no ignore file lists.
func (e *Entry) IsGit() bool { return e.Name == gitName }

// Ignored reports whether git's rules ignore the entry or a directory above it.
func (e *Entry) Ignored() bool { return e.in.ignores(e.Path.Rel, e.Kind == Directory) }

// directory is open for as long as a job refers to it.
type directory struct {
	ignoreScope
	path       roots.Path
	handle     roots.Dir
	depth      int
	references atomic.Int32
}

func (d *directory) release() {
	if d.references.Add(-1) == 0 {
		_ = d.handle.Close()
	}
}

type dirent struct {
	name string
	kind Kind
}

func contains(entries []dirent, name string) bool {
	return slices.ContainsFunc(entries, func(d dirent) bool { return d.name == name })
}

// lookUp returns the entries that exist among some names.
func lookUp(dir roots.Dir, names []string) (entries []dirent) {
	for _, name := range names {
		if stat, err := dir.Lstat(name); !errors.Is(err, unix.ENOENT) {
			entries = append(entries, dirent{name, KindOf(stat.Mode)})
		}
	}
	return entries
}

// The layout of linux_dirent64, which is the same on every architecture.
const (
	direntLength = 16
	direntType   = 18
	direntName   = 19
	direntMax    = 280
)

// read returns the next bufferful of entries. It calls getdents itself, because an os.File for
// each directory and a DirEntry for each name would cost more than all the rest of a search by
// name.
func (w *worker) read(dir roots.Dir) (entries []dirent, more bool, err error) {
	if w.buffer == nil {
		w.buffer = make([]byte, 32<<10)
	}
	filled := 0
	for more = true; more && len(w.buffer)-filled >= 8*direntMax; {
		n, err := unix.Getdents(dir.FD(), w.buffer[filled:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		filled, more = filled+n, n > 0
	}
	entries = make([]dirent, 0, filled/32)
	for records := w.buffer[:filled]; len(records) > 0; {
		length := binary.NativeEndian.Uint16(records[direntLength:])
		name, mode := records[direntName:length], uint32(records[direntType])<<12
		name, records = name[:bytes.IndexByte(name, 0)], records[length:]
		if string(name) == "." || string(name) == ".." {
			continue
		}
		if mode == 0 { // Some file systems give no type.
			stat, _ := dir.Lstat(string(name))
			mode = stat.Mode
		}
		entries = append(entries, dirent{string(name), KindOf(mode)})
	}
	// The last job that is pushed runs first, so reverse order visits the first name first. A
	// Page then fills early with the results that it will keep.
	slices.SortFunc(entries, func(a, b dirent) int { return Compare(b.name, a.name) })
	return entries, more, nil
}
