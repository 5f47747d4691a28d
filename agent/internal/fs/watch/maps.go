package watch

import (
	"errors"
	"io"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// writableMaps lists the files that a process has mapped as shared and writable.
func writableMaps(proc string) ([]string, error) {
	fd, err := unix.Open(proc+"/maps", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), proc)
	defer file.Close()
	if files, err := queryMaps(fd); err == nil || errors.Is(err, unix.ESRCH) {
		return files, err
	}
	text, err := io.ReadAll(file)
	return parseMaps(string(text)), err
}

// procmapQuery is the argument of the PROCMAP_QUERY ioctl, from linux/fs.h.
type procmapQuery struct {
	size, flags, address uint64
	start, end           uint64
	_                    [5]uint64
	nameSize, _          uint32
	name                 *byte
	_                    uint64
}

// queryMaps lets the kernel pick the mappings, which it can since Linux 6.11. Printing all
// of them takes it about a millisecond for a large program.
func queryMaps(fd int) (files []string, err error) {
	const (
		request = 0xc0686611
		// These ask for the next mapping that is writable, shared and of a file.
		flags = 0x02 | 0x08 | 0x10 | 0x20
	)
	name := make([]byte, unix.PathMax)
	for address := uint64(0); ; {
		query := procmapQuery{size: uint64(unsafe.Sizeof(procmapQuery{})), flags: flags, address: address, nameSize: unix.PathMax, name: &name[0]}
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(&query)))
		if errno == unix.ENOENT {
			return files, nil
		} else if errno != 0 {
			return nil, errno
		}
		files, address = append(files, unix.ByteSliceToString(name)), query.end
	}
}

func parseMaps(text string) (files []string) {
	for line := range strings.Lines(text) {
		_, perms, _ := strings.Cut(line, " ")
		if start := strings.IndexByte(line, '/'); start > 0 && len(perms) > 3 && perms[1] == 'w' && perms[3] == 's' {
			files = append(files, strings.ReplaceAll(strings.TrimSuffix(line[start:], "\n"), `\012`, "\n"))
		}
	}
	return files
}
