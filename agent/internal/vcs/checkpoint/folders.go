package checkpoint

import (
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

const (
	// fullScanEvery is how many commands may run before every directory is listed again.
	// Only a full listing notices that a deep folder has become ignored.
	fullScanEvery = 16
	// maxCheckers limits the threads of checkFolders.
	maxCheckers = 12
)

// folder is a directory of the index, linked to its entries. If its stamp has not
// changed it still has the same names, so a stat of each of them shows whether
// anything in it changed. That is cheaper than listing it.
type folder struct {
	path    string
	entry   *entry
	parent  *folder
	names   []string
	entries []*entry
	inner   []*folder
	// changedInScan is the last scan that found a change in it or below it.
	changedInScan atomic.Uint64
}

// folderTree returns the folders by path, and rebuilds them if a path was added or
// removed. It needs txLock.
func (x *index) folderTree() map[string]*folder {
	if x.folders != nil {
		return x.folders
	}
	x.folders = map[string]*folder{}
	for name, e := range x.entries {
		if e.isDir() {
			x.folders[name] = &folder{path: name, entry: e}
		}
	}
	for name, e := range x.entries {
		dir, base := path.Split(name)
		parent := x.folders[dir[:max(1, len(dir)-1)]]
		switch {
		case parent == nil || base == "":
		case e.isDir():
			x.folders[name].parent, parent.inner = parent, append(parent.inner, x.folders[name])
		default:
			parent.names, parent.entries = append(parent.names, base), append(parent.entries, e)
		}
	}
	return x.folders
}

// trustedDevices lists the roots' file systems that update a directory's times
// whenever its names change.
func (h *History) trustedDevices() (devices []uint64) {
	for _, top := range h.tops {
		var stat unix.Stat_t
		if roots.DirTimesAreReliable(top.Abs) && unix.Stat(top.Abs, &stat) == nil {
			devices = append(devices, stat.Dev)
		}
	}
	return devices
}

// checkFolders marks the folders that have changed, and those above them.
func (s *scan) checkFolders() {
	devices := s.trustedDevices()
	if len(devices) == 0 {
		s.folders = nil
	}
	all := make([]*folder, 0, len(s.folders))
	for _, f := range s.folders {
		all = append(all, f)
	}
	inParallel(len(all), maxCheckers, func(i int) {
		if !s.unchanged(all[i], devices) {
			for f := all[i]; f != nil && f.changedInScan.Swap(s.serial) != s.serial; {
				f = f.parent
			}
		}
	})
}

// unchanged reports whether a folder and its files match the index. It may open the
// folder by its absolute path, since it reads no content and compares inodes.
func (s *scan) unchanged(f *folder, devices []uint64) bool {
	var stat unix.Stat_t
	holds := func(e *entry) bool {
		s.index.mu.RLock()
		defer s.index.mu.RUnlock()
		return e.skipReason == covered && e.stillDescribes(stateOf(&stat, s.began))
	}
	fd, err := unix.Open(f.path, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd) //nolint:errcheck // Nothing is written through it.
	if unix.Fstat(fd, &stat) != nil || !slices.Contains(devices, stat.Dev) || !holds(f.entry) {
		return false
	}
	for i, name := range f.names {
		if unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || !holds(f.entries[i]) {
			return false
		}
	}
	return true
}

// canSkip reports whether nothing has changed at any depth of a directory. If so, it
// marks everything in it as seen.
func (s *scan) canSkip(dir string) bool {
	f := s.folders[dir]
	if f == nil || f.changedInScan.Load() == s.serial {
		return false
	}
	f.markAllSeen(s.serial)
	return true
}

func (f *folder) markAllSeen(scan uint64) {
	f.entry.seenInScan = scan
	for _, e := range f.entries {
		e.seenInScan = scan
	}
	for _, inner := range f.inner {
		inner.markAllSeen(scan)
	}
}

// inParallel calls do for each number below n.
func inParallel(n, maxWorkers int, do func(int)) {
	var workers sync.WaitGroup
	var taken atomic.Int64
	for range min(runtime.GOMAXPROCS(0), maxWorkers, n) {
		workers.Go(func() {
			for i := int(taken.Add(1)); i <= n; i = int(taken.Add(1)) {
				do(i - 1)
			}
		})
	}
	workers.Wait()
}
