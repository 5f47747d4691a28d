package checkpoint

import (
	"maps"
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
	// Without a watcher, only a full listing notices that a deep folder has become ignored.
	fullScanEvery = 16
	// maxCheckers limits the goroutines that check files without reading them whole.
	maxCheckers = 12
)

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

// checkFolders finds a scan's scope where there is no watcher. A directory whose stamp has
// not changed still has the same names, so a stat of each entry of the index shows all
// that has changed. That is cheaper than listing every directory.
func (s *scan) checkFolders() {
	devices := s.trustedDevices()
	if len(devices) == 0 || !s.keepCovered && s.idleScans%fullScanEvery == 1 {
		s.scope.addEverything()
	}
	if s.scope.hasEverything() {
		return
	}
	s.index.mu.RLock()
	dirs := slices.DeleteFunc(slices.Collect(maps.Keys(s.index.entries.dirs)), isGitPath)
	s.index.mu.RUnlock()
	inParallel(len(dirs), maxCheckers, func(i int) {
		changed := s.changedIn(dirs[i], devices)
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, name := range changed {
			s.scope.add(dirs[i]+name, relist)
		}
	})
}

// changedIn names the entries of a directory that may not match the index. A root is always
// among them, since it has no stamp. It may open the directory by its absolute path, since
// it reads no content and compares inodes.
func (s *scan) changedIn(dir string, devices []uint64) (names []string) {
	fd, err := unix.Open(path.Clean(dir), unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd) //nolint:errcheck // Nothing is written through it.
	}
	s.index.mu.RLock()
	defer s.index.mu.RUnlock()
	var stat unix.Stat_t
	for name, e := range s.index.entries.dirs[dir] {
		if err != nil || unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || !slices.Contains(devices, stat.Dev) ||
			e.skipReason != covered || !e.stillDescribes(stateOf(&stat, s.began)) {
			names = append(names, name)
		}
	}
	return names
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
