package checkpoint

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
	gitsync "github.com/go-git/go-git/v5/utils/sync"
	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/vcs/gitobjects"
)

// maxReserve is the most space that objects leave free on the disk. On a small disk
// they leave a twentieth. That space is for the user and for the files of steps.
const maxReserve = 64 << 20

var (
	errLost              = errors.New("its saved content is missing or damaged")
	errChangedDuringRead = errors.New("it changed while it was read")
)

// objects holds contents as git's blobs: loose ones of its own, and the loose ones and
// packs that it keeps from the user's repositories.
type objects struct {
	store       store
	git         gitobjects.Keeper
	compressors sync.Pool
	gcCounter   gcCounter
}

// repository opens the object store as go-git's type. Each use gets a new one, because that type
// is not safe for concurrent use.
func (o *objects) repository() *dotgit.DotGit { return dotgit.New(osfs.New(o.store.dir)) }

func (o *objects) path(hash plumbing.Hash) string {
	name := hash.String()
	return o.store.join(objectsDir, name[:2], name[2:])
}

// size is the size of an object on disk. It is 0 if the object is missing, or if a
// power cut left it empty.
func (o *objects) size(hash plumbing.Hash) int64 {
	var stat unix.Stat_t
	if unix.Stat(o.path(hash), &stat) != nil {
		return o.git.PackedSize(hash)
	}
	return stat.Size
}

// put stores the first size bytes of content. It returns errChangedDuringRead if there
// are fewer, or if they change under it.
func (o *objects) put(content io.ReaderAt, size int64) (plumbing.Hash, error) {
	return o.putOrKeep("", content, size)
}

// putOrKeep is put, but keeps git's own file if the object directory gitObjects has one.
func (o *objects) putOrKeep(gitObjects string, content io.ReaderAt, size int64) (plumbing.Hash, error) {
	// Most contents are known already, so it reads once to hash and again to
	// write. A checksum shows that both readings agree, far cheaper than a hash.
	hasher, first, second := plumbing.NewHasher(plumbing.BlobObject, size), crc32.NewIEEE(), crc32.NewIEEE()
	if err := copyExactly(io.MultiWriter(hasher, first), io.NewSectionReader(content, 0, size), size); err != nil {
		return plumbing.ZeroHash, err
	}
	hash := hasher.Sum()
	if o.size(hash) > 0 {
		return hash, nil
	}
	if gitObjects != "" && o.git.KeepLoose(gitObjects, hash, o.hasRoom) == nil && o.size(hash) > 0 {
		return hash, nil
	}
	if !o.hasRoom(size) {
		return hash, unix.ENOSPC
	}
	o.gcCounter.add(size)
	return hash, o.store.write(o.path(hash), func(temp *os.File) error {
		err := o.compress(temp, io.TeeReader(io.NewSectionReader(content, 0, size), second), size)
		if err == nil && first.Sum32() != second.Sum32() {
			return errChangedDuringRead
		}
		return err
	})
}

func (o *objects) hasRoom(size int64) bool {
	var disk unix.Statfs_t
	if unix.Statfs(o.store.dir, &disk) != nil || disk.Blocks == 0 {
		return true
	}
	return int64(disk.Bavail)*disk.Bsize-size >= min(maxReserve, int64(disk.Blocks)*disk.Bsize/20)
}

type compressor struct {
	zlib   *zlib.Writer
	buffer *bufio.Writer
}

// compress writes a loose blob at the level that git itself uses for one.
// go-git's writer is fixed at a level that takes three times as long.
func (o *objects) compress(out io.Writer, content io.Reader, size int64) error {
	c, ok := o.compressors.Get().(*compressor)
	if !ok {
		c = &compressor{buffer: bufio.NewWriterSize(nil, 32<<10)}
		c.zlib, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed) // The level is valid.
	}
	defer o.compressors.Put(c)
	c.buffer.Reset(out)
	c.zlib.Reset(c.buffer)
	fmt.Fprintf(c.zlib, "%s %d\x00", plumbing.BlobObject, size) // Close repeats its error.
	return cmp.Or(copyExactly(c.zlib, content, size), c.zlib.Close(), c.buffer.Flush())
}

// copyTo writes an object's content to out. Damage is only found at the end, so the
// caller must discard the output after an error. A damaged object is removed, so that
// it can be stored again.
func (o *objects) copyTo(out io.Writer, hash plumbing.Hash) error {
	file, err := os.Open(o.path(hash))
	if errors.Is(err, fs.ErrNotExist) {
		if err = o.git.CopyPacked(out, hash); errors.Is(err, fs.ErrNotExist) || errors.Is(err, gitobjects.ErrDamaged) {
			return errLost
		}
		return err
	} else if err != nil {
		return err
	}
	defer file.Close()
	object, err := objfile.NewReader(file)
	if err == nil {
		defer object.Close()
		var size int64
		if _, size, err = object.Header(); err == nil {
			err = copyExactly(out, object, size)
		}
	}
	if _, fromSystem := errors.AsType[unix.Errno](err); fromSystem {
		return err
	}
	if err != nil || object.Hash() != hash {
		_ = os.Remove(file.Name()) // It is of no use either way.
		return errLost
	}
	return nil
}

func copyExactly(out io.Writer, in io.Reader, size int64) error {
	buffer := gitsync.GetByteSlice()
	defer gitsync.PutByteSlice(buffer)
	n, err := io.CopyBuffer(out, io.LimitReader(in, size), *buffer)
	if err == nil && n < size {
		return errChangedDuringRead
	}
	return err
}
