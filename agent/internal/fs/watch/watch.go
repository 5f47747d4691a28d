// Package watch learns from the kernel which paths may have changed. A Watcher reads
// inotify, and Writers finds the writes that inotify does not report. Neither runs in the
// background: they do their work when they are asked.
//
// It does not use fsnotify, which delivers events on a channel and so cannot tell when
// all of them have arrived.
package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"unique"

	"golang.org/x/sys/unix"
)

// KernelBytes is about how much of the kernel's memory one watch takes. Most of it is the
// inode, which the kernel can no longer drop from its cache.
const KernelBytes = 1200

var (
	// ErrLost means that events are missing. Every path must be added again.
	ErrLost = errors.New("some events were lost")
	// ErrFull means that no more paths can be watched.
	ErrFull = errors.New("there are too few inotify watches")
)

// Each file needs a watch of its own. A directory hears only of writes through the names
// in it, and is not told when one of its files gets a hard link somewhere else.
const (
	selfEvents = unix.IN_ATTRIB | unix.IN_MOVE_SELF | unix.IN_DELETE_SELF | unix.IN_DONT_FOLLOW | unix.IN_MASK_ADD
	fileEvents = selfEvents | unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	dirEvents  = selfEvents | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
)

// Watcher reports changes to the files and directories that were added to it. Add is safe
// for concurrent use.
type Watcher struct {
	fd     int
	limit  int
	mounts *mounts
	buffer []byte

	mu sync.Mutex
	// names has a name for each watch, by its id, and links has the other names of the few that
	// have more. The kernel counts the ids up from 1.
	names []name
	links map[int32]map[name]bool
}

// name is an absolute path. The names in one directory share the memory of its path.
type name struct {
	dir  unique.Handle[string]
	base string
}

func nameOf(path string) name {
	dir, base := filepath.Split(path)
	return name{unique.Make(dir), strings.Clone(base)}
}

func (n name) String() string { return n.dir.Value() + n.base }

// New returns a watcher for paths in the directories tops, which must be closed. It takes
// at most limit watches in its life, and leaves a quarter of the user's allowance to other programs.
func New(tops []string, limit int) (*Watcher, error) {
	setting, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches") // Without it, the kernel alone refuses.
	if allowed, err := strconv.Atoi(string(bytes.TrimSpace(setting))); err == nil {
		limit = min(limit, allowed-allowed/4)
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("inotify_init", err)
	}
	mounts, err := openMounts(tops)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return &Watcher{fd: fd, limit: limit, mounts: mounts, buffer: make([]byte, 32<<10), links: map[int32]map[name]bool{}}, nil
}

// Close gives the watches back.
func (w *Watcher) Close() {
	_ = unix.Close(w.fd) // It was only read.
	w.mounts.close()
}

// Add watches a file, or a directory and its list of entries. Call it before looking at
// the path, so that no change falls in between, and again once the path has been reported.
func (w *Watcher) Add(path string, isDir bool) error {
	events := uint32(fileEvents)
	if isDir {
		events = dirEvents
	}
	n, err := unix.InotifyAddWatch(w.fd, path, events)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.ENOMEM) || n > w.limit {
		return ErrFull
	} else if err != nil {
		return err
	}
	id, added := int32(n), nameOf(path)
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.names) <= n {
		w.names = append(w.names, name{})
	}
	switch first := w.names[id]; {
	case first == added:
	case first == name{} || !sameFile(first.String(), path):
		w.names[id] = added
	case w.links[id] == nil:
		w.links[id] = map[name]bool{added: true}
	default:
		w.links[id][added] = true
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Lstat(a)
	infoB, errB := os.Lstat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Links yields the names under which the file at path has been added. It starts to watch
// the file, if it has not been added.
func (w *Watcher) Links(path string) iter.Seq[string] {
	id, _ := unix.InotifyAddWatch(w.fd, path, fileEvents) // After an error, the id has no names.
	return w.namesOf(int32(id))
}

func (w *Watcher) has(id int32) bool {
	return id > 0 && int(id) < len(w.names) && w.names[id] != name{}
}

func (w *Watcher) namesOf(id int32) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !w.has(id) || !yield(w.names[id].String()) {
			return
		}
		for link := range w.links[id] {
			if !yield(link.String()) {
				return
			}
		}
	}
}

// Changes reports each path that has had an event since the last call, perhaps many times.
// If it is a directory, anything below it may be new. The only error is ErrLost.
func (w *Watcher) Changes(report func(path string)) error {
	lost := w.mounts.changed()
	for more := true; more; {
		n, err := unix.Read(w.fd, w.buffer)
		if err != nil {
			lost = lost || !errors.Is(err, unix.EAGAIN)
			break
		}
		// A buffer with room to spare has emptied the queue. Reading on would never end beside a busy writer.
		more = len(w.buffer)-n < unix.SizeofInotifyEvent+unix.NAME_MAX+1
		for events := w.buffer[:n]; len(events) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			entry := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
			for path := range w.namesOf(id) {
				report(filepath.Join(path, entry))
			}
			if mask&unix.IN_IGNORED != 0 && w.has(id) {
				w.names[id] = name{}
				delete(w.links, id)
			}
			lost, events = lost || mask&unix.IN_Q_OVERFLOW != 0, events[end:]
		}
	}
	if lost {
		clear(w.names) // There is no telling which of the watches have ended.
		clear(w.links)
		return ErrLost
	}
	return nil
}
