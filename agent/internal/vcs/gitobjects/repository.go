package gitobjects

import (
	"bufio"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
	"golang.org/x/sys/unix"
)

// maxSmallFile is how much is read of a file of settings.
const maxSmallFile = 1 << 20

// Repository is a working tree, and the real paths of its git directories.
type Repository struct {
	Worktree string
	// GitDir has the index. CommonDir has the config, and differs in a linked worktree.
	GitDir, CommonDir string
	// Objects is the object directory.
	Objects string
}

var otherHash = regexp.MustCompile(`(?i)objectformat\s*=\s*"?sha256`)

// Find returns the repository whose .git is in worktree. It reports false if there is
// none, or if its objects are not named by SHA-1.
func Find(worktree string) (r Repository, ok bool) {
	follow := func(dir, target string) string {
		if target = strings.TrimRight(target, "\r\n"); !filepath.IsAbs(target) {
			target = dir + "/" + target
		}
		resolved, err := filepath.EvalSymlinks(target)
		ok = ok && err == nil
		return resolved
	}
	r.Worktree, ok = worktree, true
	target, isFile := strings.CutPrefix(readSmall(worktree+"/.git"), "gitdir: ")
	if !isFile {
		target = ".git"
	}
	r.GitDir = follow(worktree, target)
	r.CommonDir = follow(r.GitDir, readSmall(r.GitDir+"/commondir"))
	r.Objects = follow(r.CommonDir, "objects")
	return r, ok && !otherHash.MatchString(readSmall(r.CommonDir+"/config"))
}

// readSmall returns "" for a file that cannot be read.
func readSmall(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxSmallFile))
	return string(content)
}

// File is what git's index says of a working file. The index has only the low 32 bits of
// its inode and its size.
type File struct {
	// Path is absolute.
	Path        string
	Blob        plumbing.Hash
	Inode, Size uint32
	// Modified and Changed are in nanoseconds.
	Modified, Changed int64
}

// CleanFiles yields the entries of the index that can stand for their file's content. A
// file holds the bytes of its blob if its stat is still the entry's, and its size is the
// blob's too. The second test is what catches converted line endings.
//
// It leaves out a file that a filter may have converted, and one that is racily clean: it
// changed so shortly before the index was written that it could have changed again with
// the same stat. It ends quietly at anything that it cannot read.
func (r Repository) CleanFiles(yield func(File) bool) {
	file, err := openFile(r.GitDir + "/index")
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	index := indexReader{in: bufio.NewReaderSize(file, 64<<10)}
	filters, top := r.filters(), strings.TrimSuffix(r.Worktree, "/")+"/"
	for range index.readHead() {
		f, err := index.readEntry()
		if err != nil {
			return
		}
		f.Path = top + string(index.name)
		if max(f.Changed, f.Modified) < info.ModTime().UnixNano() && !filters.mayConvert(f.Path[len(top):]) && !yield(f) {
			return
		}
	}
}

// indexReader reads versions 2 to 4 of gitformat-index(5).
type indexReader struct {
	in      *bufio.Reader
	version uint32
	name    []byte // of the last entry
	fixed   [62]byte
}

// readHead returns the number of entries, or 0 for a format that it does not know.
func (x *indexReader) readHead() uint32 {
	var head [12]byte
	_, err := io.ReadFull(x.in, head[:])
	if x.version = binary.BigEndian.Uint32(head[4:]); err != nil || string(head[:4]) != "DIRC" || x.version < 2 || x.version > 4 {
		return 0
	}
	return binary.BigEndian.Uint32(head[8:])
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
	if binary.BigEndian.Uint16(x.fixed[60:])&hasMoreFlags != 0 {
		length += 2
		_, _ = x.in.Discard(2) // The next read repeats its error.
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
