package watch

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

// Writers finds the files that running processes may have written without a trace. A write
// through mmap has no event until the file is closed, and often leaves its times alone. It
// sees only the processes whose entries in /proc this user may read.
type Writers struct {
	// Tops are the directories whose files are of interest.
	Tops []string

	known map[int]process
}

type process struct {
	cpuTime unix.Timespec
	files   []string
}

// Changes reports the files that a process holds for writing, or held at the last call, if
// it has run since then. A process that sleeps costs one system call.
func (w *Writers) Changes(report func(path string)) {
	before := w.known
	w.known = make(map[int]process, len(before))
	withEntries("/proc", func(_ int, name string) {
		pid, err := strconv.Atoi(name)
		var now process
		if err != nil || unix.ClockGettime(cpuClock(pid), &now.cpuTime) != nil {
			return
		}
		if was, known := before[pid]; known && was.cpuTime == now.cpuTime {
			w.known[pid] = was
			delete(before, pid)
			return
		}
		now.files = w.heldBy("/proc/" + name)
		w.known[pid] = now
		for _, path := range now.files {
			report(path)
		}
	})
	for _, was := range before {
		for _, path := range was.files {
			report(path)
		}
	}
}

// cpuClock is the C library's clock_getcpuclockid.
func cpuClock(pid int) int32 { return int32(^pid<<3 | 2) }

// heldBy lists the files of interest that a process has mapped for writing. It adds those
// that it has open for writing, since it could have mapped them for a moment.
func (w *Writers) heldBy(proc string) (files []string) {
	mapped, err := writableMaps(proc)
	if err != nil {
		return nil // It has exited, is another user's, or is a thread of the kernel.
	}
	files = slices.DeleteFunc(mapped, func(path string) bool { return !w.wants(path) })
	withEntries(proc+"/fd", func(dir int, fd string) {
		var target [unix.PathMax]byte
		var link unix.Stat_t
		n, err := unix.Readlinkat(dir, fd, target[:])
		if err == nil && w.wants(string(target[:n])) && unix.Fstatat(dir, fd, &link, unix.AT_SYMLINK_NOFOLLOW) == nil && link.Mode&unix.S_IWUSR != 0 {
			files = append(files, string(target[:n]))
		}
	})
	return files
}

func (w *Writers) wants(path string) bool {
	return slices.ContainsFunc(w.Tops, func(top string) bool { return roots.Within(top, path) })
}

// withEntries calls do for each name in a directory, as far as it can be read.
func withEntries(path string, do func(dir int, name string)) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		do(fd, name)
	}
}
