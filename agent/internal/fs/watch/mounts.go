package watch

import (
	"os"
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

// Reliable reports whether inotify can be trusted on the mount that holds path. The file
// system must be a local one, since a shared one passes any trial and still keeps quiet
// about another machine's writes. It must then report that path is opened, which is a
// trial that changes nothing.
func Reliable(path string) bool {
	if !roots.DirTimesAreReliable(path) {
		return false
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return false
	}
	// Closing it takes the kernel some milliseconds.
	defer func() { go unix.Close(fd) }() //nolint:errcheck // It was only read.
	if _, err := unix.InotifyAddWatch(fd, path, unix.IN_OPEN); err != nil {
		return false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	n, _ := unix.Read(fd, make([]byte, unix.SizeofInotifyEvent+unix.NAME_MAX+1))
	return n > 0
}

// mounts notices a mount or an unmount in some directories, which changes their files
// without an event.
type mounts struct {
	tops []string
	fd   int // of the mount table, which can be polled for a change
	// present is whether the directories held a mount when the table was last read.
	present bool
}

func openMounts(tops []string) (*mounts, error) {
	fd, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("open the mount table", err)
	}
	m := &mounts{tops: tops, fd: fd}
	m.reload()
	return m, nil
}

func (m *mounts) close() { _ = unix.Close(m.fd) } // It was only polled.

// changed errs on the safe side: where the directories hold a mount, any change to the
// table counts.
func (m *mounts) changed() bool {
	if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(m.fd), Events: unix.POLLPRI}}, 0); n == 0 {
		return false
	}
	held := m.present
	m.reload()
	return held || m.present
}

func (m *mounts) reload() {
	all, err := mountinfo.GetMounts(nil)
	m.present = err != nil || slices.ContainsFunc(all, func(mount *mountinfo.Info) bool {
		return slices.ContainsFunc(m.tops, func(top string) bool { return roots.Within(top, mount.Mountpoint) })
	})
}
