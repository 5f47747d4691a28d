//go:build unix

package backend

import (
	"os"
	"syscall"
)

func owner(folder string) (uid, gid int, err error) {
	info, err := os.Stat(folder)
	if err != nil {
		return 0, 0, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid), nil
}
