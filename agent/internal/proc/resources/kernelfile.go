package resources

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// kernelFile is a file in /proc or /sys that is kept open, so that reading it is cheap and
// allocates nothing. A nil kernelFile stands for a file that this kernel lacks, and reads as
// empty.
type kernelFile struct {
	file *os.File
	buf  []byte
}

func openKernelFile(path string) *kernelFile {
	// os.Open would needlessly add the file to the runtime's poller.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &kernelFile{file: os.NewFile(uintptr(fd), path), buf: make([]byte, 64)}
}

// read returns the file's text, which is valid until the next read.
func (f *kernelFile) read() fileText {
	if f == nil {
		return nil
	}
	for {
		// Every error, the usual io.EOF included, leaves n bytes to parse.
		n, _ := f.file.ReadAt(f.buf, 0)
		if n < len(f.buf) {
			return f.buf[:n]
		}
		f.buf = make([]byte, max(2*len(f.buf), 2<<10))
	}
}

func closeKernelFiles(files ...*kernelFile) {
	for _, f := range files {
		if f != nil {
			_ = f.file.Close() // It was only read.
		}
	}
}

// fileText is the content of a kernel file.
type fileText []byte

// readText reads a file once. One that is missing is empty.
func readText(path ...string) fileText {
	content, _ := os.ReadFile(filepath.Join(path...))
	return content
}

// number parses the first word. It fails on "max", as on an empty file.
func (t fileText) number() (int64, bool) {
	for word := range bytes.FieldsSeq(t) {
		n, err := strconv.ParseInt(string(word), 10, 64)
		return n, err == nil
	}
	return 0, false
}

// lookup finds the number on the line that starts with key.
func (t fileText) lookup(key string) (int64, bool) {
	for line := range bytes.Lines(t) {
		if len(line) > len(key) && line[len(key)] == ' ' && string(line[:len(key)]) == key {
			return fileText(line[len(key):]).number()
		}
	}
	return 0, false
}

// field is like lookup, but returns zero for a missing key.
func (t fileText) field(key string) int64 {
	n, _ := t.lookup(key)
	return n
}
