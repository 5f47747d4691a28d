package checkpoint

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"slices"
)

// Lists of changes are stored in binary, because a path can be any bytes and a list
// can have a hundred thousand entries. A frame holds the length of its records, their
// CRC-32, and the records. A record holds the length of a path, the path and two
// states. Numbers are little-endian.
const (
	frameHead = 8
	stateSize = 2 + 3*4 + 4*8 + 20
)

var errDamaged = errors.New("it is damaged")

// appendFrame adds a frame to a file of the length start, a piece at a time, and returns the new
// length. After an error the file is as it was, and after a kill the frame counts as damaged.
func appendFrame(file *os.File, start int64, changes iter.Seq[change]) (end int64, err error) {
	out := bufio.NewWriterSize(io.NewOffsetWriter(file, start), 16<<10)
	_, _ = out.Write(bytes.Repeat([]byte{0xff}, frameHead)) // The true head replaces this at the end.
	var record []byte
	var size, sum uint32
	for c := range changes {
		record = binary.LittleEndian.AppendUint32(record[:0], uint32(len(c.path)))
		record = appendState(appendState(append(record, c.path...), c.before), c.after)
		size, sum = size+uint32(len(record)), crc32.Update(sum, crc32.IEEETable, record)
		_, _ = out.Write(record) // Flush repeats any error.
	}
	if err = out.Flush(); err == nil {
		_, err = file.WriteAt(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, size), sum), start)
	}
	if err != nil {
		return start, errors.Join(err, file.Truncate(start))
	}
	return start + frameHead + int64(size), nil
}

func (c change) encodedSize() int {
	return 4 + len(c.path) + c.before.encodedSize() + c.after.encodedSize()
}

func (s state) encodedSize() int {
	if s.exists() {
		return stateSize
	}
	return 1
}

// appendState writes a single zero byte for a path that does not exist.
func appendState(out []byte, s state) []byte {
	if !s.exists() {
		return append(out, 0)
	}
	mark := byte(1)
	if s.racy {
		mark = 2
	}
	out = append(out, mark, byte(s.skipReason))
	for _, n := range [...]uint32{s.mode, s.owner.uid, s.owner.gid} {
		out = binary.LittleEndian.AppendUint32(out, n)
	}
	for _, n := range [...]uint64{s.inode, uint64(s.size), uint64(s.modified), uint64(s.changed)} {
		out = binary.LittleEndian.AppendUint64(out, n)
	}
	return append(out, s.hash[:]...)
}

// decodeFrame decodes the frame at the start of data, whole or not at all.
func decodeFrame(data []byte) (changes []change, rest []byte, err error) {
	count := 0
	if rest, err = eachInFrame(data, func(change) { count++ }); err != nil {
		return nil, nil, err
	}
	changes = slices.Grow(changes, count)
	_, err = eachInFrame(data, func(c change) { changes = append(changes, c) })
	return changes, rest, err
}

// eachInFrame calls visit for each change in the frame at the start of data, if its
// checksum is right.
func eachInFrame(data []byte, visit func(change)) (rest []byte, err error) {
	if len(data) < frameHead {
		return nil, errDamaged
	}
	size, sum := int(binary.LittleEndian.Uint32(data)), binary.LittleEndian.Uint32(data[4:])
	if data = data[frameHead:]; size > len(data) || crc32.ChecksumIEEE(data[:size]) != sum {
		return nil, errDamaged
	}
	for records := data[:size]; len(records) > 0; {
		if len(records) < 4 || int(binary.LittleEndian.Uint32(records)) > len(records)-4 {
			return nil, errDamaged
		}
		end := 4 + int(binary.LittleEndian.Uint32(records))
		c := change{path: string(records[4:end])}
		if c.before, records, err = decodeState(records[end:]); err != nil {
			return nil, err
		}
		if c.after, records, err = decodeState(records); err != nil {
			return nil, err
		}
		visit(c)
	}
	return data[size:], nil
}

func decodeState(data []byte) (s state, rest []byte, err error) {
	if len(data) > 0 && data[0] == 0 {
		return s, data[1:], nil
	}
	if len(data) < stateSize || skipReason(data[1]) > unsaved {
		return s, nil, errDamaged
	}
	short := func(i int) uint32 { return binary.LittleEndian.Uint32(data[2+4*i:]) }
	long := func(i int) uint64 { return binary.LittleEndian.Uint64(data[2+3*4+8*i:]) }
	s = state{racy: data[0] == 2, skipReason: skipReason(data[1]), mode: short(0), owner: owner{short(1), short(2)}}
	s.stamp = stamp{long(0), int64(long(1)), int64(long(2)), int64(long(3))}
	copy(s.hash[:], data[stateSize-len(s.hash):])
	return s, data[stateSize:], nil
}
