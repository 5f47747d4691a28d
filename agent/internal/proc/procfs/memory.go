package procfs

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Footprint returns a process's anonymous and shared memory in bytes. Unlike
// RSS it leaves out mapped files, which the kernel can drop.
func (fs FS) Footprint(pid int) (int64, bool) {
	var buf [4096]byte
	status, _ := readInto(fs.path(pid, "status"), buf[:0])
	anonymous, ok := parseKiBField(status, "\nRssAnon:")
	shared, _ := parseKiBField(status, "\nRssShmem:")
	return anonymous + shared, ok
}

// Unshared returns the memory that a process has written and shares with no
// other, such as the parent that forked it. The kernel walks every page to
// answer, which takes milliseconds for a large process.
func (fs FS) Unshared(pid int) (int64, bool) {
	rollup, _ := readInto(fs.path(pid, "smaps_rollup"), nil)
	return parseKiBField(rollup, "\nPrivate_Dirty:")
}

func parseKiBField(file []byte, label string) (int64, bool) {
	_, rest, _ := bytes.Cut(file, []byte(label))
	for word := range bytes.FieldsSeq(rest) {
		n, err := strconv.ParseInt(string(word), 10, 64)
		return n << 10, err == nil
	}
	return 0, false
}

// TmpfsFile returns the largest file in memory that a process has open for
// writing, and the bytes that it takes.
func (fs FS) TmpfsFile(pid int) (path string, size int64) {
	fds, _ := readDirNames(fs.path(pid, "fd"))
	for _, fd := range fds {
		link := fs.path(pid, "fd/"+fd)
		var opened, file unix.Stat_t
		var system unix.Statfs_t
		// The link's own mode tells how the descriptor was opened.
		if unix.Lstat(link, &opened) != nil || opened.Mode&unix.S_IWUSR == 0 ||
			unix.Stat(link, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFREG || file.Blocks*512 <= size ||
			unix.Statfs(link, &system) != nil || system.Type != unix.TMPFS_MAGIC {
			continue
		}
		path, _ = os.Readlink(link)
		size = file.Blocks * 512
	}
	return path, size
}

// AnyRunning reports whether any of a process's first 16 threads is running or waiting for a
// processor. Process.State describes only the main thread.
func (fs FS) AnyRunning(pid int) bool {
	const maxThreads = 16
	threads, _ := readDirNames(fs.path(pid, "task"))
	for _, thread := range threads[:min(len(threads), maxThreads)] {
		var buf [1024]byte
		line, _ := readInto(fs.path(pid, "task/"+thread+"/stat"), buf[:0])
		if p, ok := parseStat(line); ok && p.State == Running {
			return true
		}
	}
	return false
}
