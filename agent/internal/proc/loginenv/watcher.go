package loginenv

import (
	"errors"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// watcher tells with one system call that no input can have changed. Looking at
// each input instead would add a tenth to the cost of a short command.
type watcher struct {
	fd    int  // of inotify, or -1 where that is unavailable
	armed bool // every input is watched, and no event has come since
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		fd = -1
	}
	return &watcher{fd: fd}
}

// quiet reports that nothing has happened to the inputs since arm was called.
func (w *watcher) quiet() bool {
	var events [unix.SizeofInotifyEvent + unix.NAME_MAX + 1]byte
	for {
		if n, _ := unix.Read(w.fd, events[:]); n <= 0 {
			return w.armed
		}
		w.armed = false
	}
}

// entryEvents are those of a directory whose list of entries changes.
const entryEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE

// eventMasks holds the events to watch for at each path.
type eventMasks map[string]uint32

// addParents adds the directories that lead to path, and those that lead to the target of
// each link on the way.
func (m eventMasks) addParents(path string) {
	if _, seen := m[path]; seen || path == "/" {
		return
	}
	m[path] = 0
	dir := filepath.Dir(path)
	m.addParents(dir)
	m[dir] |= entryEvents
	if target, err := os.Readlink(path); err == nil && filepath.IsAbs(target) {
		m.addParents(filepath.Clean(target))
	} else if err == nil {
		realDir, _ := filepath.EvalSymlinks(dir) // It exists, since the link in it was read.
		m.addParents(filepath.Join("/", realDir, target))
	}
}

// arm watches the inputs and the directories that lead to them. A path that is
// missing or unreadable is covered by its parent.
func (w *watcher) arm(all inputs) {
	events := eventMasks{}
	for _, in := range all {
		events.addParents(in.path)
		if !in.busy {
			events[in.path] |= entryEvents | unix.IN_MODIFY | unix.IN_ATTRIB
		}
	}
	maps.DeleteFunc(events, func(_ string, mask uint32) bool { return mask == 0 })
	w.armed = true
	for path, mask := range events {
		_, err := unix.InotifyAddWatch(w.fd, path, mask|unix.IN_MASK_ADD)
		if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.EACCES) {
			w.armed = false
		}
	}
}
