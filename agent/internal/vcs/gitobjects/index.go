package gitobjects

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
)

// IndexEntry is an entry of git's index, without its stat.
type IndexEntry struct {
	Name                      []byte // valid until the next entry is read
	Blob                      plumbing.Hash
	Mode                      uint32
	Stage                     byte
	IntentToAdd, SkipWorktree bool
}

// ReadIndex visits every entry of an index. It fails on one that has an extension without which
// the entries are incomplete, as a split or a sparse index has.
func ReadIndex(file io.Reader, visit func(IndexEntry)) error {
	const intentToAdd, skipWorktree, extensionHead = 0x2000, 0x4000, 8
	x := indexReader{in: bufio.NewReaderSize(file, 64<<10)}
	count, ok := x.readHead()
	if !ok {
		return errors.ErrUnsupported
	}
	for range count {
		f, err := x.readEntry()
		if err != nil {
			return err
		}
		visit(IndexEntry{x.name, f.Blob, binary.BigEndian.Uint32(x.fixed[24:]), x.fixed[60] >> 4 & 3, x.moreFlags&intentToAdd != 0, x.moreFlags&skipWorktree != 0})
	}
	for {
		head, _ := x.in.Peek(extensionHead + hashSize) // After the last extension there is only a checksum.
		if len(head) < extensionHead+hashSize {
			return nil
		}
		if head[0] < 'A' || head[0] > 'Z' {
			return errors.ErrUnsupported
		}
		if _, err := x.in.Discard(extensionHead + int(binary.BigEndian.Uint32(head[4:]))); err != nil {
			return err
		}
	}
}

// indexReader reads versions 2 to 4 of gitformat-index(5).
type indexReader struct {
	in        *bufio.Reader
	version   uint32
	name      []byte // of the last entry
	fixed     [62]byte
	moreFlags uint16
}

// readHead returns the number of entries. It reports false for a format that it does not know.
func (x *indexReader) readHead() (count uint32, ok bool) {
	var head [12]byte
	_, err := io.ReadFull(x.in, head[:])
	if x.version = binary.BigEndian.Uint32(head[4:]); err != nil || string(head[:4]) != "DIRC" || x.version < 2 || x.version > 4 {
		return 0, false
	}
	return binary.BigEndian.Uint32(head[8:]), true
}

// readEntry leaves the entry's name in x.name.
func (x *indexReader) readEntry() (f File, err error) {
	const hasMoreFlags = 0x4000
	if _, err := io.ReadFull(x.in, x.fixed[:]); err != nil {
		return f, err
	}
	field := func(i int) uint32 { return binary.BigEndian.Uint32(x.fixed[4*i:]) }
	timeAt := func(i int) int64 { return time.Unix(int64(field(i)), int64(field(i+1))).UnixNano() }
	f = File{Changed: timeAt(0), Modified: timeAt(2), Inode: field(5), Size: field(9), Blob: plumbing.Hash(x.fixed[40:])}
	length := len(x.fixed)
	if x.moreFlags = 0; binary.BigEndian.Uint16(x.fixed[60:])&hasMoreFlags != 0 {
		length += 2
		x.moreFlags, _ = gitbinary.ReadUint16(x.in) // The next read repeats its error.
	}
	// Version 4 says how much of the last name to drop, and the others pad each entry.
	drop := int64(len(x.name))
	if x.version == 4 {
		if drop, err = gitbinary.ReadVariableWidthInt(x.in); err != nil || drop < 0 || drop > int64(len(x.name)) {
			return f, io.ErrUnexpectedEOF
		}
	}
	rest, err := x.in.ReadSlice(0)
	if err != nil {
		return f, err
	}
	if x.name = append(x.name[:len(x.name)-int(drop)], rest[:len(rest)-1]...); x.version < 4 {
		_, err = x.in.Discard(-(length + len(rest)) & 7)
	}
	return f, err
}
