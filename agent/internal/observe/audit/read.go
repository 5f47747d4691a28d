package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"bulkhead/internal/fault"
)

// Unreadable is the code of a log that exists and cannot be read.
const Unreadable fault.Code = "LOG_UNREADABLE"

// Cursor is a position in the log, which stays valid across a rotation. The zero value means
// the start of the log, as does a position in a file that has been dropped.
type Cursor struct {
	File   uint64 `json:"file,string"`
	Offset int64  `json:"offset"`
}

// logFile is one of the log's files, as it was when opened.
type logFile struct {
	*os.File
	inode uint64
	size  int64
}

// Exists reports whether anything has been logged in dir.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, entryFiles.current))
	return err == nil
}

// Tail returns the position n lines before the end of the log in dir.
func Tail(dir string, n int) (cursor Cursor, err error) {
	err = withFiles(dir, entryFiles, func(files []logFile) error {
		block := make([]byte, 32<<10)
		for _, f := range slices.Backward(files) {
			for end := f.size; end > 0; {
				start := max(0, end-int64(len(block)))
				rest := block[:end-start]
				if _, err := f.ReadAt(rest, start); err != nil {
					return err
				}
				for i := bytes.LastIndexByte(rest, '\n'); i >= 0; i = bytes.LastIndexByte(rest[:i], '\n') {
					if n--; n < 0 {
						cursor = Cursor{f.inode, start + int64(i) + 1}
						return nil
					}
				}
				end = start
			}
		}
		return nil
	})
	return cursor, err
}

// Read calls visit for each entry after from, and returns the position to continue at. It
// skips and counts lines that are damaged or in a newer format. A last line with no newline
// yet is left for the next call.
func Read(dir string, from Cursor, visit func(entry Entry, line []byte)) (next Cursor, skipped int, err error) {
	next, err = readLines(dir, entryFiles, from, func(line []byte) {
		if entry, ok := parse(line); ok {
			visit(entry, line)
		} else if len(bytes.TrimSpace(line)) > 0 {
			skipped++
		}
	})
	return next, skipped, err
}

func readLines(dir string, names fileNames, from Cursor, visit func(line []byte)) (next Cursor, err error) {
	next = from
	err = withFiles(dir, names, func(files []logFile) error {
		first := slices.IndexFunc(files, func(f logFile) bool { return f.inode == from.File })
		for _, f := range files[max(0, first):] {
			if f.inode != next.File || next.Offset < 0 || next.Offset > f.size {
				next = Cursor{File: f.inode}
			}
			lines := bufio.NewReader(io.NewSectionReader(f, next.Offset, f.size-next.Offset))
			for {
				line, err := lines.ReadBytes('\n')
				if err == io.EOF {
					break
				} else if err != nil {
					return err
				}
				next.Offset += int64(len(line))
				visit(line)
			}
		}
		return nil
	})
	return next, err
}

func parse(line []byte) (entry Entry, ok bool) {
	err := json.Unmarshal(line, &entry)
	return entry, err == nil && entry.Version == Version && (entry.Call != nil || entry.Job != nil || entry.Guard != nil)
}

// withFiles opens the log's files and passes them to use, older first. It opens the current
// one first, so that a rotation in between yields the same file twice, which is detected, and
// never skips one.
func withFiles(dir string, names fileNames, use func([]logFile) error) error {
	var files []logFile
	for _, name := range []string{names.current, names.older} {
		file, err := os.Open(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return unreadable(err)
		}
		defer file.Close()
		var stat syscall.Stat_t
		if err := syscall.Fstat(int(file.Fd()), &stat); err != nil {
			return unreadable(err)
		}
		if len(files) == 1 && files[0].inode == stat.Ino {
			return withFiles(dir, names, use)
		}
		files = slices.Insert(files, 0, logFile{file, stat.Ino, stat.Size})
	}
	return unreadable(use(files))
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(Unreadable, "cannot read the audit log: %w", err).Next("Run this as the agent's user, with the agent's --state-dir.")
}
