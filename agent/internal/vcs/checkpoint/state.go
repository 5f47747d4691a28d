package checkpoint

import (
	"iter"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// skipReason is why the content of an entry is not in the store. The values are stored.
type skipReason uint8

const (
	covered skipReason = iota
	ignoredFolder
	gitDirectory
	tooLarge
	special
	unreadable
	unsaved
)

func (r skipReason) String() string {
	return [...]string{"covered", "ignored folder", "git directory", "too large", "pipe, socket or device", "unreadable", "no room to save it"}[r]
}

// stamp changes whenever a file does, unless that happens within one tick of
// the file system's clock.
type stamp struct {
	inode                   uint64
	size, modified, changed int64
}

// state is what is at a path. The zero state means that nothing is there.
type state struct {
	stamp
	// hash names the content of a file or the target of a link. For a git
	// directory it is gitDirHash, and for a ref the object that it names.
	hash plumbing.Hash
	mode uint32
	// owner is set on an entry that a restore creates. Comparisons ignore it.
	owner      owner
	skipReason skipReason
	// racy means that the entry was read within a clock tick of its last change, so it
	// could change again and keep its stamp. Git uses the word in the same way.
	racy bool
}

type owner struct{ uid, gid uint32 }

const permBits = 0o7777

func stateOf(stat *unix.Stat_t, now time.Time) state {
	s := state{mode: stat.Mode, owner: owner{stat.Uid, stat.Gid}, stamp: stamp{stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}}
	if !s.isFile() && !s.isDir() && !s.isLink() {
		return state{mode: stat.Mode, skipReason: special}
	}
	tick := 20 * time.Millisecond // This is twice the longest tick of Linux's clock.
	if stat.Ctim.Nsec == 0 {
		tick = 2 * time.Second // FAT keeps times to two seconds.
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
func (s state) stored() bool { return s.skipReason == covered && (s.isFile() || s.isLink()) }

// unread reports whether s comes from a stat alone, and still lacks the hash of its content.
func (s state) unread() bool { return s.stored() && s.hash.IsZero() }

// isSkippedDir reports whether s is a directory whose entries are unknown.
func (s state) isSkippedDir() bool { return s.isDir() && s.skipReason != covered }

// stillDescribes reports whether a new stat proves that the entry has not changed
// since s.
func (s state) stillDescribes(now state) bool {
	return !s.racy && s.mode == now.mode && s.stamp == now.stamp
}

// sameUnmodifiedFile reports whether two states are of one file, with no write between.
func (s state) sameUnmodifiedFile(other state) bool {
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
	case s.skipReason != covered || other.skipReason != covered:
		return s.sameUnmodifiedFile(other)
	}
	return s.hash == other.hash
}

// tree holds states by their absolute path.
type tree map[string]state

// isBelow reports whether path lies in one of some directories, at any depth.
func isBelow(dirs map[string]bool, path string) bool {
	for dir := range ancestors(path) {
		if dirs[dir] {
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
