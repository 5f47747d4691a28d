package resources

import (
	"golang.org/x/sys/unix"

	"bulkhead/internal/fault"
)

// Disk is the space in one file system, in bytes. Free leaves out what is
// reserved for root, so Used and Free may add up to less than Total.
type Disk struct{ Total, Used, Free int64 }

// DiskAt measures the file system that holds path.
func DiskAt(path string) (Disk, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil {
		return Disk{}, fault.New(ProbeFailed, "cannot measure the disk at %q: %w", path, err).
			Next("Name a file or directory that exists, or leave the path out.")
	}
	return Disk{
		Total: int64(fs.Blocks) * fs.Frsize,
		Used:  int64(fs.Blocks-fs.Bfree) * fs.Frsize,
		Free:  int64(fs.Bavail) * fs.Frsize,
	}, nil
}
