package resources

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// gauge is a kernel file that is kept open, which makes a reading cheap and
// free of allocation. A nil gauge stands for a file that this kernel
// lacks, and reads as empty.
type gauge struct {
	file *os.File
	buf  []byte
}

func openGauge(path string) *gauge {
	// os.Open would add the file to the runtime's poller, for nothing.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &gauge{file: os.NewFile(uintptr(fd), path), buf: make([]byte, 64)}
}

// read returns the file's text, which is valid until the next read.
func (g *gauge) read() text {
	if g == nil {
		return nil
	}
	for {
		// Every error, the usual io.EOF included, leaves n bytes to parse.
		n, _ := g.file.ReadAt(g.buf, 0)
		if n < len(g.buf) {
			return g.buf[:n]
		}
		g.buf = make([]byte, max(2*len(g.buf), 2<<10))
	}
}

func closeGauges(gauges ...*gauge) {
	for _, g := range gauges {
		if g != nil {
			_ = g.file.Close() // nothing was written
		}
	}
}

// text is the content of a kernel file.
type text []byte

// readText reads a file once. One that is missing is empty.
func readText(path ...string) text {
	content, _ := os.ReadFile(filepath.Join(path...))
	return content
}

// number parses the first word. It fails on "max", as on an empty file.
func (t text) number() (int64, bool) {
	for word := range bytes.FieldsSeq(t) {
		n, err := strconv.ParseInt(string(word), 10, 64)
		return n, err == nil
	}
	return 0, false
}

// lookup finds the number on the line that starts with key.
func (t text) lookup(key string) (int64, bool) {
	for line := range bytes.Lines(t) {
		if len(line) > len(key) && line[len(key)] == ' ' && string(line[:len(key)]) == key {
			return text(line[len(key):]).number()
		}
	}
	return 0, false
}

// field is lookup for a figure whose absence means zero.
func (t text) field(key string) int64 {
	n, _ := t.lookup(key)
	return n
}
