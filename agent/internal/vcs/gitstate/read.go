package gitstate

import (
	"bytes"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/vcs/gitobjects"
)

const stashRef, stashLog = "refs/stash", "logs/refs/stash"

// Fingerprint returns a number that changes whenever an item of a git directory does, and
// the time in nanoseconds of the latest such change. It reads no file.
func Fingerprint(dir string) (sum uint64, changed int64) {
	hash := fnv.New64a()
	add := func(path string, entry fs.DirEntry, err error) error {
		// Git renames a ref into place, so the time of their folder stands for the many remote ones.
		if err != nil || isSample(path) || !entry.IsDir() && strings.HasPrefix(path[len(dir):], "/refs/remotes/") {
			return nil //nolint:nilerr // A missing file adds nothing.
		}
		if stat := (unix.Stat_t{}); unix.Lstat(path, &stat) == nil {
			fmt.Fprintln(hash, path, stat.Ino, stat.Size, stat.Ctim.Nano())
			changed = max(changed, stat.Ctim.Nano())
		}
		return nil
	}
	present := map[string]bool{}
	entries, _ := os.ReadDir(dir) // What cannot be listed has no items.
	for _, entry := range entries {
		present[entry.Name()] = true
	}
	for _, name := range slices.Concat([]string{Head, Index, "packed-refs", "refs", "reftable", stashLog}, filesOf(Operation), filesOf(Settings)) {
		if top, _, _ := strings.Cut(name, "/"); present[top] {
			_ = filepath.WalkDir(dir+"/"+name, add) // add returns no error.
		}
	}
	return hash.Sum64(), changed
}

// Supported reports whether the refs are kept in files and the objects are named by SHA-1.
func (d Dir) Supported() bool { return !d.Has("reftable") && gitobjects.UsesSHA1(CommonDir(d.Path)) }

// Read returns every item but the index. Without a valid HEAD it returns none.
func (d Dir) Read() map[string]Value {
	head := d.ReadRef(Head)
	if !head.Exists() {
		return nil
	}
	items := d.readRefs()
	items[Head], items[Operation], items[Settings] = head, d.readFiles(Operation), d.readFiles(Settings)
	if top := items[stashRef]; !top.ID.IsZero() {
		log, err := d.read(stashLog)
		items[Stash] = Value{Data: append([]byte(top.ID.String()+"\n"), log...), Unreadable: err != nil && !errors.Is(err, fs.ErrNotExist)}
	}
	delete(items, stashRef)
	return items
}

// ReadRef reads a ref that has a file of its own, as HEAD always does.
func (d Dir) ReadRef(name string) Value {
	content, err := d.read(name)
	content = bytes.TrimSpace(content)
	switch {
	case err != nil:
		return Value{Unreadable: !errors.Is(err, fs.ErrNotExist)}
	case bytes.HasPrefix(content, []byte("ref: refs/")):
		return Value{Data: content[len("ref: "):]}
	case plumbing.IsHash(string(content)):
		return Value{ID: plumbing.NewHash(string(content))}
	}
	return Value{}
}

// readRefs reads the loose refs before the packed ones, since git packs a ref before it
// removes its file.
func (d Dir) readRefs() map[string]Value {
	refs := map[string]Value{}
	_ = fs.WalkDir(d.Root.FS(), "refs", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(name, ".lock") {
			refs[name] = d.ReadRef(name)
		}
		return nil // A linked worktree need not have the folder.
	})
	packed, _ := d.read("packed-refs") // It need not exist.
	for line := range strings.Lines(string(packed)) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if plumbing.IsHash(id) && strings.HasPrefix(name, "refs/") && !refs[name].Exists() {
			refs[name] = Value{ID: plumbing.NewHash(id)}
		}
	}
	return refs
}

// Pushed reports whether it was a push that last moved a remote-tracking ref.
func (d Dir) Pushed(ref string) bool {
	log, _ := d.read("logs/" + ref) // Without a log there is no telling.
	return bytes.HasSuffix(log, []byte("\tupdate by push\n"))
}
