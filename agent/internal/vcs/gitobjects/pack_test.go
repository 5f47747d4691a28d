package gitobjects

import (
	"encoding/binary"
	"errors"
	"os"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"bulkhead/agent/internal/fs/roots/rootstest"
)

// numberedHash starts with a zero byte, and sorts as its number does.
func numberedHash(n int) (hash plumbing.Hash) {
	binary.BigEndian.PutUint32(hash[1:], uint32(n))
	return hash
}

// evenPack returns the files of a pack whose index has the even numbered hashes from 2 to
// 2*count, each with its number as its offset. Of the pack itself there is only the checksum.
func evenPack(count int) rootstest.Tree {
	const checksum = "the pack's checksum."
	index := []byte(indexMagic)
	for range 256 {
		index = binary.BigEndian.AppendUint32(index, uint32(count))
	}
	for i := 1; i <= count; i++ {
		hash := numberedHash(2 * i)
		index = append(index, hash[:]...)
	}
	index = append(index, make([]byte, 4*count)...)
	for i := 1; i <= count; i++ {
		index = binary.BigEndian.AppendUint32(index, uint32(2*i))
	}
	return rootstest.Tree{"pack/p.idx": string(index) + checksum + string(make([]byte, hashSize)), "pack/p.pack": "PACK" + checksum}
}

// Only a pack of tens of thousands of objects has more hashes with one first byte than are read at once.
func TestEveryHashIsFoundAmongManyWithTheSameFirstByte(t *testing.T) {
	for _, count := range []int{0, 1, 128, 129, 1000} {
		dir := t.TempDir()
		evenPack(count).Write(t, dir)
		p, err := openPack(dir+"/pack", "p")
		rootstest.Must(t, err)
		t.Cleanup(p.close)
		for n := range 2*count + 2 {
			want := int64(n)
			if n%2 == 1 {
				want = 0
			}
			if got, err := p.find(numberedHash(n)); got != want || err != nil {
				t.Fatalf("among %d, hash %d is at %d (%v), want %d", count, n, got, err, want)
			}
		}
	}
}

func TestAKeptPackThatIsPlainlyDamagedIsRemoved(t *testing.T) {
	sound := evenPack(3)
	for name, damage := range map[string]rootstest.Tree{
		"none":                     nil,
		"an index that is cut":     {"pack/p.idx": sound["pack/p.idx"][:100]},
		"an index of another kind": {"pack/p.idx": "x" + sound["pack/p.idx"][1:]},
		"a pack that is cut":       {"pack/p.pack": sound["pack/p.pack"][:22]},
	} {
		k := &Keeper{Dir: t.TempDir()}
		t.Cleanup(k.Close)
		sound.Write(t, k.Dir)
		damage.Write(t, k.Dir)
		k.Reload()
		_, err := os.Stat(k.Dir + "/pack/p.pack")
		if damaged := damage != nil; k.HasPacks() == damaged || errors.Is(err, os.ErrNotExist) != damaged {
			t.Errorf("%s: it is in use: %t, and its file gives %v", name, k.HasPacks(), err)
		}
	}
}
