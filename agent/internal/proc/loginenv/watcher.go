package loginenv

import (
	"errors"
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

// arm watches the inputs and the directories that lead to them. A path that is
// missing or unreadable is covered by its parent.
func (w *watcher) arm(all inputs) {
	const entries = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	events := map[string]uint32{}
	for _, in := range all {
		if !in.busy {
			events[in.path] = entries | unix.IN_MODIFY | unix.IN_ATTRIB
		}
		for dir := in.path; dir != "/"; {
			dir = filepath.Dir(dir)
			events[dir] |= entries
		}
	}
	w.armed = true
	for path, mask := range events {
		_, err := unix.InotifyAddWatch(w.fd, path, mask|unix.IN_MASK_ADD)
		if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.EACCES) {
			w.armed = false
		}
	}
}
