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

// Cursor is a place in the log, which stays valid across a rotation. The zero
// value is the start, and so is a place that has been dropped.
type Cursor struct {
	File   uint64 `json:"file,string"`
	Offset int64  `json:"offset"`
}

// part is one of the log's files, as it was when opened.
type part struct {
	*os.File
	inode uint64
	size  int64
}

// Exists reports whether anything has been logged in dir.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, currentFile))
	return err == nil
}

// Tail gives the place that is n lines before the end of the log in dir.
func Tail(dir string, n int) (cursor Cursor, err error) {
	err = withParts(dir, func(parts []part) error {
		block := make([]byte, 32<<10)
		for _, p := range slices.Backward(parts) {
			for end := p.size; end > 0; {
				start := max(0, end-int64(len(block)))
				rest := block[:end-start]
				if _, err := p.ReadAt(rest, start); err != nil {
					return err
				}
				for i := bytes.LastIndexByte(rest, '\n'); i >= 0; i = bytes.LastIndexByte(rest[:i], '\n') {
					if n--; n < 0 {
						cursor = Cursor{p.inode, start + int64(i) + 1}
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

// Read visits the entries from a place to the end, each with its line, and
// gives the place to go on from. It passes over, and counts, lines that are
// torn or in a newer format. A last line that has no end yet is left for later.
func Read(dir string, from Cursor, visit func(entry Entry, line []byte)) (next Cursor, skipped int, err error) {
	next = from
	err = withParts(dir, func(parts []part) error {
		first := slices.IndexFunc(parts, func(p part) bool { return p.inode == from.File })
		for _, p := range parts[max(0, first):] {
			if p.inode != next.File || next.Offset < 0 || next.Offset > p.size {
				next = Cursor{File: p.inode}
			}
			lines := bufio.NewReader(io.NewSectionReader(p, next.Offset, p.size-next.Offset))
			for {
				line, err := lines.ReadBytes('\n')
				if err == io.EOF {
					break
				} else if err != nil {
					return err
				}
				next.Offset += int64(len(line))
				if entry, ok := parse(line); ok {
					visit(entry, line)
				} else if len(bytes.TrimSpace(line)) > 0 {
					skipped++
				}
			}
		}
		return nil
	})
	return next, skipped, err
}

func parse(line []byte) (entry Entry, ok bool) {
	err := json.Unmarshal(line, &entry)
	return entry, err == nil && entry.Version == Version && (entry.Call != nil || entry.Job != nil || entry.Guard != nil)
}

// withParts lends the files that exist, older first. The current one is opened
// first, so that a rotation in between yields one file twice and hides none.
func withParts(dir string, use func([]part) error) error {
	var parts []part
	for _, name := range []string{currentFile, olderFile} {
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
		if len(parts) == 1 && parts[0].inode == stat.Ino {
			return withParts(dir, use)
		}
		parts = slices.Insert(parts, 0, part{file, stat.Ino, stat.Size})
	}
	return unreadable(use(parts))
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(Unreadable, "cannot read the audit log: %w", err).Next("Run this as the agent's user, with the agent's --state-dir.")
}
