package checkpoint

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// gap is why the content of an entry is not in the store. The values are stored.
type gap uint8

const (
	covered gap = iota
	ignoredFolder
	gitDirectory
	tooLarge
	special
	unreadable
	unsaved
)

func (g gap) String() string {
	return [...]string{"covered", "ignored folder", "git directory", "too large", "pipe, socket or device", "unreadable", "no room to save it"}[g]
}

// stamp changes whenever a file does, unless that happens within one tick of
// the file system's clock.
type stamp struct {
	inode                   uint64
	size, modified, changed int64
}

// state is what is at a path. The zero state is nothing.
type state struct {
	stamp
	// hash names the content of a file or the target of a link. For a git
	// directory it is gitDirHash.
	hash plumbing.Hash
	mode uint32
	// owner is given to an entry that is made anew. It is not compared.
	owner owner
	gap   gap
	// racy says that the entry was read in the tick in which it changed, so
	// that its stamp vouches for nothing.
	racy bool
}

type owner struct{ uid, gid uint32 }

const permBits = 0o7777

func stateOf(stat *unix.Stat_t, now time.Time) state {
	s := state{mode: stat.Mode, owner: owner{stat.Uid, stat.Gid}, stamp: stamp{stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}}
	if !s.isFile() && !s.isDir() && !s.isLink() {
		return state{mode: stat.Mode, gap: special}
	}
	tick := 20 * time.Millisecond // twice the longest of Linux's own
	if stat.Ctim.Nsec == 0 {
		tick = 2 * time.Second // FAT's
	}
	s.racy = s.changed > now.Add(-tick).UnixNano()
	return s
}

func (s state) exists() bool { return s.mode != 0 }
func (s state) kind() uint32 { return s.mode & unix.S_IFMT }
func (s state) isFile() bool { return s.kind() == unix.S_IFREG }
func (s state) isDir() bool  { return s.kind() == unix.S_IFDIR }
func (s state) isLink() bool { return s.kind() == unix.S_IFLNK }

// stored reports whether hash names an object.
func (s state) stored() bool { return s.gap == covered && (s.isFile() || s.isLink()) }

// closed reports whether s is a directory whose entries are unknown.
func (s state) closed() bool { return s.isDir() && s.gap != covered }

// vouchesFor reports whether what was learnt in s still holds for a new stat.
func (s state) vouchesFor(now state) bool {
	return !s.racy && s.mode == now.mode && s.stamp == now.stamp
}

// unwritten reports whether two states are of one file, with no write between.
func (s state) unwritten(other state) bool {
	return s.inode == other.inode && s.size == other.size && s.modified == other.modified
}

// same reports whether a user would see no difference. A directory is compared
// by itself, without its entries.
func (s state) same(other state) bool {
	switch {
	case s.mode != other.mode:
		return false
	case s.isDir() || !s.exists():
		return true
	case s.gap != covered || other.gap != covered:
		return s.unwritten(other)
	}
	return s.hash == other.hash
}

// tree holds states by their absolute path.
type tree map[string]state

// underClosed reports whether a directory above path is closed.
func (t tree) underClosed(path string) bool {
	for dir := range ancestors(path) {
		if t[dir].closed() {
			return true
		}
	}
	return false
}

// ancestors yields the directories above an absolute path, nearest first,
// without "/".
func ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndexByte(path, '/'); end > 0 && yield(path[:end]); {
			end = strings.LastIndexByte(path[:end], '/')
		}
	}
}

// change is what a step did to one path.
type change struct {
	path          string
	before, after state
}

// changesBetween lists, in the order of their paths, the differences of two
// looks at the same paths.
func changesBetween(before, after tree) (changes []change) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		c := change{path, before[path], after[path]}
		if !c.before.same(c.after) && !before.underClosed(path) && !after.underClosed(path) {
			changes = append(changes, c)
		}
	}
	return changes
}

// undoable reports whether the state before can be brought back. Something new
// that is not covered stays, since it may be the only copy of what was moved.
func (c change) undoable() bool {
	switch {
	case c.before.isDir() && c.after.isDir():
		return c.before.mode != c.after.mode
	case !c.before.exists():
		return c.after.gap == covered
	}
	return c.before.gap == covered
}

// uncovered reports whether the change is one to files that cannot be undone.
func (c change) uncovered() bool { return !c.undoable() && !c.inGitDir() }

// destroys reports whether something that was not covered is gone.
func (c change) destroys() bool { return c.before.gap != covered && c.before.kind() != c.after.kind() }

// stirs reports whether an ignored folder gained or lost an entry of its own,
// which is all that a scan sees of it.
func (c change) stirs() bool {
	return c.before.isDir() && c.after.isDir() && c.before.modified != c.after.modified &&
		(c.before.gap == ignoredFolder || c.after.gap == ignoredFolder)
}

// visible reports whether there is anything to say about the change.
func (c change) visible() bool {
	return !c.before.same(c.after) || c.stirs() || c.inGitDir() && c.before.hash != c.after.hash
}

// awaitsRoom reports whether only the full disk is in the way of undoing the
// change: a restore overwrites nothing that it cannot save.
func (c change) awaitsRoom() bool { return c.undoable() && c.after.gap == unsaved }

// gap is why the change is not undoable.
func (c change) gap() gap {
	if c.before.gap != covered {
		return c.before.gap
	}
	return c.after.gap
}
