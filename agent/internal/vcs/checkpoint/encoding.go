package checkpoint

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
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

func appendFrame(out []byte, changes []change) []byte {
	return appendFrameOf(out, slices.Values(changes))
}

func appendFrameOf(out []byte, changes iter.Seq[change]) []byte {
	start, size := len(out), frameHead
	for c := range changes {
		size += 4 + len(c.path) + encodedSize(c.before) + encodedSize(c.after)
	}
	out = append(slices.Grow(out, size), make([]byte, frameHead)...)
	for c := range changes {
		out = binary.LittleEndian.AppendUint32(out, uint32(len(c.path)))
		out = appendState(appendState(append(out, c.path...), c.before), c.after)
	}
	records := out[start+frameHead:]
	binary.LittleEndian.PutUint32(out[start:], uint32(len(records)))
	binary.LittleEndian.PutUint32(out[start+4:], crc32.ChecksumIEEE(records))
	return out
}

func encodedSize(s state) int {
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
