package gitobjects

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sort"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
)

// ErrDamaged means that a pack does not hold what its index says.
var ErrDamaged = errors.New("the pack is damaged")

// The formats are those of gitformat-pack(5), with version 2 of the index.
const (
	indexMagic = "\xfftOc\x00\x00\x00\x02"
	hashSize   = 20
	// hashesStart is the offset in the index of its sorted hashes, which follow 256 counts.
	hashesStart = int64(len(indexMagic) + 256*4)
	// maxChain is git's limit on the deltas between an object and a whole one.
	maxChain = 4096
)

// pack reads a pack and its index a piece at a time, so its memory does not depend on
// their size.
type pack struct {
	name        string
	index, data *os.File
	// fanout[b+1] is how many hashes start with a byte up to b.
	fanout  [257]int64
	damaged sync.Map // by hash
}

func openPack(dir, name string) (p *pack, err error) {
	p = &pack{name: name}
	if p.index, err = openFile(dir + "/" + name + ".idx"); err == nil {
		p.data, err = openFile(dir + "/" + name + ".pack")
	}
	var head [hashesStart]byte
	if err == nil {
		_, err = p.index.ReadAt(head[:], 0)
	}
	// The index repeats the checksum with which the pack ends.
	if errors.Is(err, io.EOF) || err == nil && (!bytes.HasPrefix(head[:], []byte(indexMagic)) || hashNearEnd(p.index, 2) != hashNearEnd(p.data, 1)) {
		err = ErrDamaged
	}
	if err != nil {
		p.close()
		return nil, err
	}
	for i := range 256 {
		p.fanout[i+1] = max(p.fanout[i], int64(binary.BigEndian.Uint32(head[len(indexMagic)+4*i:])))
	}
	return p, nil
}

func hashNearEnd(file *os.File, fromEnd int64) (hash plumbing.Hash) {
	if size, err := file.Seek(0, io.SeekEnd); err == nil {
		_, _ = file.ReadAt(hash[:], size-fromEnd*hashSize) // A file that is too short gives zeros.
	}
	return hash
}

func (p *pack) close() { _, _ = p.index.Close(), p.data.Close() } // They were only read, and may be nil.

// find returns the offset of an object in the pack, or 0.
func (p *pack) find(hash plumbing.Hash) (offset int64, err error) {
	const window = 128 // Reading this many hashes costs about as much as reading one.
	var buffer [window * hashSize]byte
	low, high := p.fanout[hash[0]], p.fanout[int(hash[0])+1]
	for low < high {
		count := min(window, high-low)
		start := low + (high-low-count)/2
		if _, err := p.index.ReadAt(buffer[:count*hashSize], hashesStart+start*hashSize); err != nil {
			return 0, err
		}
		i, found := sort.Find(int(count), func(i int) int { return bytes.Compare(hash[:], buffer[i*hashSize:][:hashSize]) })
		switch {
		case found:
			return p.offsetOf(start + int64(i))
		case i == 0:
			high = start
		case i == int(count):
			low = start + count
		default:
			return 0, nil
		}
	}
	return 0, nil
}

// all reports whether a test holds for every object of the pack.
func (p *pack) all(holds func(plumbing.Hash) bool) bool {
	hashes := bufio.NewReader(io.NewSectionReader(p.index, hashesStart, p.fanout[256]*hashSize))
	var hash plumbing.Hash
	for range p.fanout[256] {
		if _, err := io.ReadFull(hashes, hash[:]); err != nil || !holds(hash) {
			return false
		}
	}
	return true
}

// offsetOf returns the offset of the nth object. The hashes are followed by a checksum and
// an offset for each object, and then by the offsets that need more than 31 bits.
func (p *pack) offsetOf(n int64) (int64, error) {
	const isLarge = 1 << 31
	count := p.fanout[256]
	offsets := hashesStart + count*(hashSize+4)
	var number [8]byte
	_, err := p.index.ReadAt(number[:4], offsets+4*n)
	offset := int64(binary.BigEndian.Uint32(number[:]))
	if err != nil || offset < isLarge {
		return offset, err
	}
	_, err = p.index.ReadAt(number[:], offsets+4*count+8*(offset-isLarge))
	return int64(binary.BigEndian.Uint64(number[:])), err
}

// packEntry is an object or a delta.
type packEntry struct {
	// start is the offset of its compressed bytes, and size is their length once inflated.
	start, size int64
	// base is the offset of the entry to which a delta applies, and 0 for an object.
	base int64
}

func (p *pack) entryAt(offset int64) (e packEntry, err error) {
	var buffer [2*binary.MaxVarintLen64 + hashSize]byte
	if n, err := p.data.ReadAt(buffer[:], offset); n <= hashSize {
		return e, err
	}
	kind, head := plumbing.ObjectType(buffer[0]>>4&7), bytes.NewReader(buffer[1:])
	if e.size = int64(buffer[0] & 15); buffer[0] >= 0x80 {
		more, err := binary.ReadUvarint(head)
		if e.size |= int64(more) << 4; err != nil || e.size < 0 {
			return e, ErrDamaged
		}
	}
	switch kind {
	case plumbing.OFSDeltaObject:
		var distance int64
		distance, err = gitbinary.ReadVariableWidthInt(head)
		e.base = offset - distance
	case plumbing.REFDeltaObject:
		var base plumbing.Hash
		if _, err = io.ReadFull(head, base[:]); err == nil {
			e.base, err = p.find(base)
		}
	default:
	}
	if e.start = offset + int64(len(buffer)-head.Len()); err == nil && kind.IsDelta() && e.base <= 0 {
		err = ErrDamaged
	}
	return e, err
}

// objectSize is the length of an entry's object. A delta starts with the length of its base,
// and then this one.
func (p *pack) objectSize(e packEntry) (int64, error) {
	if e.base == 0 {
		return e.size, nil
	}
	var head [2 * binary.MaxVarintLen64]byte
	err := inflate(p.data, e.start, startBytes, func(delta io.Reader) error {
		_, err := io.ReadFull(delta, head[:min(int64(len(head)), e.size)])
		return err
	})
	_, n := binary.Uvarint(head[:])
	size, _ := binary.Uvarint(head[max(0, n):])
	return int64(size), err
}

// copyTo writes an entry's object. Only one that is made of deltas is held in memory.
func (p *pack) copyTo(out io.Writer, e packEntry) (err error) {
	if e.base == 0 {
		return p.inflateTo(out, e)
	}
	var deltas []packEntry
	for e.base != 0 {
		if deltas = append(deltas, e); len(deltas) > maxChain {
			return ErrDamaged
		}
		if e, err = p.entryAt(e.base); err != nil {
			return err
		}
	}
	var whole, delta bytes.Buffer
	if err := p.inflateTo(&whole, e); err != nil {
		return err
	}
	content := whole.Bytes()
	for _, e := range slices.Backward(deltas) {
		delta.Reset()
		if err := p.inflateTo(&delta, e); err != nil {
			return err
		}
		if content, err = packfile.PatchDelta(content, delta.Bytes()); err != nil {
			return err
		}
	}
	_, err = out.Write(content)
	return err
}

func (p *pack) inflateTo(out io.Writer, e packEntry) error {
	return inflate(p.data, e.start, wholeStream, func(content io.Reader) error {
		_, err := io.CopyN(out, content, e.size)
		return err
	})
}
