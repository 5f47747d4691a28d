package statedir

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Workspace returns the workspace folder that the feature's entrypoint recorded on the volume.
// The record is a symbolic link named workspace-UID. Anyone may write to the volume, so only a
// link that belongs to this user or to root is trusted.
func Workspace(volume string) (dir string, ok bool) {
	for _, uid := range []int{os.Geteuid(), 0} {
		link := filepath.Join(volume, "workspace-"+strconv.Itoa(uid))
		var info syscall.Stat_t
		if syscall.Lstat(link, &info) == nil && int(info.Uid) == uid {
			dir, err := os.Readlink(link)
			return dir, err == nil
		}
	}
	return "", false
}
