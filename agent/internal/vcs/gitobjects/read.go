package gitobjects

import (
	"bufio"
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// locate finds an object in the packs. The pack is nil if it is in none.
func (k *Keeper) locate(hash plumbing.Hash) (*pack, packEntry) {
	packs := k.loaded()
	first := max(0, slices.Index(packs, k.lastHit.Load()))
	for i := range packs {
		p := packs[(first+i)%len(packs)]
		if _, bad := p.damaged.Load(hash); bad {
			continue
		}
		if offset, _ := p.find(hash); offset > 0 { // An unreadable pack has nothing.
			if e, err := p.entryAt(offset); err == nil {
				k.lastHit.Store(p)
				return p, e
			}
		}
	}
	return nil, packEntry{}
}

// PackedSize is a rough measure of the room that an object takes in a pack, and 0 if it is in none.
func (k *Keeper) PackedSize(hash plumbing.Hash) int64 {
	if p, e := k.locate(hash); p != nil {
		return max(1, e.size)
	}
	return 0
}

// BlobSize returns the length of a kept blob, packed or loose, without reading all of it.
func (k *Keeper) BlobSize(hash plumbing.Hash) (size int64, err error) {
	if p, e := k.locate(hash); p != nil {
		return p.objectSize(e)
	}
	file, err := openFile(k.Dir + "/" + looseName(hash))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	err = inflate(file, 0, startBytes, func(content io.Reader) error {
		_, err := fmt.Fscanf(content, "blob %d\x00", &size)
		return err
	})
	return size, err
}

// CopyPacked writes a packed blob to out. It returns fs.ErrNotExist if no pack has it.
// Damage is only found at the end, so the caller must discard the output after an error.
// A damaged blob counts as missing from then on.
func (k *Keeper) CopyPacked(out io.Writer, hash plumbing.Hash) error {
	p, e := k.locate(hash)
	if p == nil {
		return fs.ErrNotExist
	}
	size, err := p.objectSize(e)
	hasher := plumbing.NewHasher(plumbing.BlobObject, size)
	if err == nil {
		err = p.copyTo(io.MultiWriter(out, hasher), e)
	}
	if _, fromSystem := errors.AsType[unix.Errno](err); fromSystem {
		return err
	}
	if err != nil || hasher.Sum() != hash {
		p.damaged.Store(hash, true)
		return ErrDamaged
	}
	return nil
}

type inflater struct {
	buffer *bufio.Reader
	flate  io.Reader
}

var inflaters = sync.Pool{New: func() any { return &inflater{bufio.NewReader(nil), flate.NewReader(bytes.NewReader(nil))} }}

// These say how much of a stream to inflate. The inflater decodes up to 32 KiB however little is
// asked of it. startBytes holds the largest table of codes, and the few bytes that give a size.
const startBytes, wholeStream = 384, math.MaxInt64

// inflate lets use read the zlib stream at an offset. The stream's own checksum is skipped,
// since the object's hash covers the same bytes.
func inflate(file io.ReaderAt, offset, length int64, use func(io.Reader) error) error {
	const zlibHead = 2
	in := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	in.buffer.Reset(io.NewSectionReader(file, offset+zlibHead, length))
	if err := in.flate.(flate.Resetter).Reset(in.buffer, nil); err != nil {
		return err
	}
	return use(in.flate)
}
