package gitobjects

import (
	"bufio"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"bulkhead/agent/internal/fs/smallfile"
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
	return r, ok && UsesSHA1(r.CommonDir)
}

// UsesSHA1 reports whether the objects of a repository are named by SHA-1.
func UsesSHA1(commonDir string) bool { return !otherHash.MatchString(readSmall(commonDir + "/config")) }

// readSmall returns "" for a file that cannot be read.
func readSmall(path string) string {
	content, _ := smallfile.Read(path, maxSmallFile)
	return content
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
	count, _ := index.readHead()
	for range count {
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
