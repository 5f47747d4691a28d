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
	// fullEvery is how many commands may pass before every directory is listed
	// again. Only that finds a folder deep in the tree that has become ignored.
	fullEvery = 16
	// maxCheckers bounds the threads of the check.
	maxCheckers = 12
)

// folder is a directory of the index, with its entries at hand. A directory
// whose stamp has not changed has the same names, so it need not be listed:
// a stat of each file shows whether a walk could find anything in it.
type folder struct {
	path    string
	entry   *entry
	parent  *folder
	names   []string
	entries []*entry
	inner   []*folder
	// stirredIn is the last scan that has to walk into it.
	stirredIn atomic.Uint64
}

// arrange builds the folders anew if a path has come or gone. It needs the ledger.
func (x *index) arrange() map[string]*folder {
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

// trustedDevices lists the roots' file systems on which a folder's times vouch for its names.
func (h *History) trustedDevices() (devices []uint64) {
	for _, top := range h.tops {
		var stat unix.Stat_t
		if roots.DirTimesAreReliable(top.Abs) && unix.Stat(top.Abs, &stat) == nil {
			devices = append(devices, stat.Dev)
		}
	}
	return devices
}

// checkFolders marks those that have changed, and the folders above them.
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
			for f := all[i]; f != nil && f.stirredIn.Swap(s.serial) != s.serial; {
				f = f.parent
			}
		}
	})
}

// unchanged only stats, and compares inodes, so it may open by name.
func (s *scan) unchanged(f *folder, devices []uint64) bool {
	var stat unix.Stat_t
	holds := func(e *entry) bool {
		s.index.mu.RLock()
		defer s.index.mu.RUnlock()
		return e.gap == covered && e.vouchesFor(stateOf(&stat, s.began))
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

// skips reports whether nothing has changed at any depth of a directory, and
// if so counts all that it holds as met.
func (s *scan) skips(dir string) bool {
	f := s.folders[dir]
	if f == nil || f.stirredIn.Load() == s.serial {
		return false
	}
	f.meetAll(s.serial)
	return true
}

func (f *folder) meetAll(scan uint64) {
	f.entry.seenBy = scan
	for _, e := range f.entries {
		e.seenBy = scan
	}
	for _, inner := range f.inner {
		inner.meetAll(scan)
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
