// Package gitstate reads what a git directory holds beside its objects, as a few named
// items, and puts earlier values of them back.
//
// Reading runs no program, since it happens around every command. Git itself writes the
// refs and the index. It has no command that writes the other files, so those are
// replaced as git does it, through a lock file.
package gitstate

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// The names of the items. Every ref but the stash is an item too, under its full name.
const (
	Head      = "HEAD"
	Index     = "index"
	Stash     = "stash"
	Operation = "operation" // a merge, rebase, cherry-pick, revert or bisection in progress
	Settings  = "settings"  // the config, the hooks and the like
)

// maxFile is the most that is read of one file other than the index.
const maxFile = 64 << 20

// Value is the value of an item. The zero value means that the item is absent.
type Value struct {
	// ID is the object that a ref names directly.
	ID plumbing.Hash
	// Data is the value of any other item. For a symbolic ref it is the target.
	Data []byte
	// Unreadable means that the item is there, but its value is not known.
	Unreadable bool
}

// Exists reports whether the item is there.
func (v Value) Exists() bool { return !v.ID.IsZero() || len(v.Data) > 0 || v.Unreadable }

// isRef reports whether an item is a ref.
func isRef(item string) bool { return item == Head || strings.HasPrefix(item, "refs/") }

// Dir is a git directory. Its files are reached through Root, so that no link leads out of it.
type Dir struct {
	Path string
	Root *os.Root
}

// Within returns a git directory, and then those of its linked worktrees and submodules.
func Within(dir string) (all []string) {
	if _, err := os.Lstat(dir + "/HEAD"); err != nil {
		return nil
	}
	var search func(parent string)
	search = func(parent string) {
		if info, err := os.Lstat(parent); err != nil || !info.IsDir() {
			return
		}
		inner := Within(parent)
		if all = append(all, inner...); inner == nil {
			entries, _ := os.ReadDir(parent) // What cannot be listed is not covered.
			for _, entry := range entries {
				search(parent + "/" + entry.Name())
			}
		}
	}
	all = []string{dir}
	search(dir + "/worktrees")
	search(dir + "/modules")
	return all
}

// CommonDir returns the git directory that has the objects and branches of dir. It differs
// from dir for a linked worktree.
func CommonDir(dir string) string {
	if parent := filepath.Dir(dir); filepath.Base(parent) == "worktrees" && filepath.Base(dir) != ".git" {
		return filepath.Dir(parent)
	}
	return dir
}

// Worktree returns the top of the working tree, or "" if only the config could tell.
func (d Dir) Worktree() string {
	dotGit := d.Path
	if link, err := d.read("gitdir"); err == nil {
		if dotGit = string(bytes.TrimRight(link, "\r\n")); !filepath.IsAbs(dotGit) {
			dotGit = filepath.Join(d.Path, dotGit)
		}
	}
	if filepath.Base(dotGit) != ".git" {
		return ""
	}
	return filepath.Dir(dotGit)
}

// Has reports whether the directory has an entry.
func (d Dir) Has(name string) bool {
	_, err := d.Root.Lstat(name)
	return err == nil
}

// open opens a regular file, and does not wait for a pipe that has taken its place.
func (d Dir) open(name string) (*os.File, int64, error) {
	file, err := d.Root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close() // It was not used.
		return nil, 0, fs.ErrInvalid
	}
	return file, info.Size(), nil
}

func (d Dir) read(name string) ([]byte, error) {
	file, size, err := d.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > maxFile {
		return nil, unix.EFBIG
	}
	return io.ReadAll(io.LimitReader(file, maxFile))
}
