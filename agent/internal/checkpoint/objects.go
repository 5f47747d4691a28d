package checkpoint

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
	gitsync "github.com/go-git/go-git/v5/utils/sync"
	"golang.org/x/sys/unix"
)

// maxReserve is the space that contents leave free, on a disk where it is
// under a twentieth. It is for the user, and for the records of steps.
const maxReserve = 64 << 20

var errLost = errors.New("its saved content is missing or damaged")

// objects holds contents as git's loose blobs. Nothing is borrowed from the
// user's repository, whose blobs are filtered and whose gc deletes them.
type objects struct {
	dir string
	// unswept estimates the bytes that may have become garbage since a sweep.
	unswept atomic.Int64
}

// repository is new for each use, as go-git's is not safe for concurrent use.
func (o *objects) repository() *dotgit.DotGit { return dotgit.New(osfs.New(o.dir)) }

func (o *objects) path(hash plumbing.Hash) string {
	name := hash.String()
	return o.dir + "/" + objectsDir + "/" + name[:2] + "/" + name[2:]
}

// size is the room that an object takes, and 0 if it is missing or if a power
// cut left it empty.
func (o *objects) size(hash plumbing.Hash) int64 {
	var stat unix.Stat_t
	if unix.Stat(o.path(hash), &stat) != nil {
		return 0
	}
	return stat.Size
}

// put stores the first size bytes of content. It returns io.ErrUnexpectedEOF
// if there are fewer.
func (o *objects) put(content io.ReaderAt, size int64) (plumbing.Hash, error) {
	hasher := plumbing.NewHasher(plumbing.BlobObject, size)
	if err := copyExactly(hasher, io.NewSectionReader(content, 0, size), size); err != nil {
		return plumbing.ZeroHash, err
	}
	if hash := hasher.Sum(); o.size(hash) > 0 {
		return hash, nil
	}
	return o.write(io.NewSectionReader(content, 0, size), size)
}

// write names the object by what it read, since a file may change between two
// readings. It does not use go-git's own writer of files, which makes a system
// call for every 240 bytes and leaves its draft behind on a full disk.
func (o *objects) write(content io.Reader, size int64) (hash plumbing.Hash, err error) {
	var disk unix.Statfs_t
	if unix.Statfs(o.dir, &disk) == nil && disk.Blocks > 0 {
		if int64(disk.Bavail)*disk.Bsize-size < min(maxReserve, int64(disk.Blocks)*disk.Bsize/20) {
			return hash, unix.ENOSPC
		}
	}
	draft, err := os.CreateTemp(filepath.Join(o.dir, draftsDir), "")
	if err != nil {
		return hash, err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(draft.Name()) // Failing that, a sweep does.
		}
	}()
	buffered := bufio.NewWriter(draft)
	object := objfile.NewWriter(buffered)
	if err = object.WriteHeader(plumbing.BlobObject, size); err == nil {
		err = copyExactly(object, content, size)
	}
	if err = errors.Join(err, object.Close(), buffered.Flush(), draft.Close()); err != nil {
		return hash, err
	}
	o.unswept.Add(size)
	hash = object.Hash()
	path := o.path(hash)
	if err = unix.Rename(draft.Name(), path); errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = unix.Rename(draft.Name(), path)
		}
	}
	return hash, err
}

// copyTo writes an object's content to out, and only then can say whether it
// was whole. A damaged object is removed, so that it can be stored anew.
func (o *objects) copyTo(out io.Writer, hash plumbing.Hash) error {
	file, err := os.Open(o.path(hash))
	if errors.Is(err, fs.ErrNotExist) {
		return errLost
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
		return io.ErrUnexpectedEOF
	}
	return err
}
