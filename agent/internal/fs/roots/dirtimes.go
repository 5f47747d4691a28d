package roots

import "golang.org/x/sys/unix"

// DirTimesAreReliable reports whether the file system that holds path is known to update a
// directory's times whenever its entries change. Network mounts and Docker Desktop's may not.
func DirTimesAreReliable(path string) bool {
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) != nil {
		return false
	}
	switch disk.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true
	}
	return false
}
