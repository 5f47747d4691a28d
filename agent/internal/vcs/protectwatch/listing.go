package protectwatch

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

// settleTime is longer than the coarsest timestamps on a local disk. A directory that
// changed more recently could change again and keep its version.
const settleTime = 1100 * time.Millisecond

// listings caches the names in directories that are older than settleTime, by path.
type listings map[string]listing

type listing struct {
	of    version
	names []string
}

// list reads a directory only if it may have changed since the previous scan,
// because reading directories is most of a scan's cost.
func (s *scan) list(dir string) []string {
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil {
		return nil
	}
	found, known := s.earlier[dir]
	if !known || found.of != versionOf(&stat) {
		settled := time.Since(time.Unix(stat.Ctim.Unix())) > settleTime && roots.DirTimesAreReliable(dir)
		names, err := readNames(dir)
		if err != nil || !settled {
			return names
		}
		found = listing{versionOf(&stat), names}
	}
	s.listings[dir] = found
	return found.names
}

func readNames(dir string) ([]string, error) {
	// os.Open would offer it to the runtime's poller, which doubles the system calls.
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	return f.Readdirnames(0)
}
