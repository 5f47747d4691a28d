package statedir

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Workspace gives the folder that the feature's entrypoint recorded on the
// volume, as the target of a link named after its uid. Anyone may write there,
// so only this user's own link and root's are believed.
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
