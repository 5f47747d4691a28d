package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

// clockTick bounds the resolution of file timestamps. A directory that changed
// this recently can change again and keep the same timestamp.
const clockTick = 20 * time.Millisecond

// plan lists the paths to grant. It is a policy applied to the file system at one moment.
type plan struct {
	writable []string // real paths
	readable []string
	inodes   []uint64 // of both lists, since Landlock binds a rule to an inode
	files    []string // the regular files among the readable paths
	exposed  string   // why the state directory could not be hidden, if so

	made    time.Time
	parents []stamp // the directories in which a change could make the plan out of date
}

// stamp identifies the state of a directory, so that a change can be noticed.
type stamp struct {
	path     string
	inode    uint64 // 0 if there is nothing at path
	modified unix.Timespec
}

func takeStamp(path string) stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return stamp{path: path}
	}
	return stamp{path, stat.Ino, stat.Mtim}
}

func newPlan(writable []string, state string) *plan {
	p := &plan{made: time.Now()}
	for _, path := range writable {
		p.watch(path)
		p.addWritable(path)
	}
	for _, path := range devices() {
		p.addWritable(path)
	}
	p.hide(state)
	for _, path := range slices.Concat(p.writable, p.readable) {
		p.inodes = append(p.inodes, takeStamp(path).inode)
	}
	return p
}

func (p *plan) addWritable(path string) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && !slices.Contains(p.writable, resolved) {
		p.writable = append(p.writable, resolved)
		if resolved != path {
			p.watch(resolved)
		}
	}
}

// hide makes everything readable but dir. Landlock can only grant, so it
// grants the other entries of each of dir's ancestors.
func (p *plan) hide(dir string) {
	p.readable = []string{"/"}
	if dir == "" {
		return
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	if i := slices.IndexFunc(p.writable, func(w string) bool { return roots.Within(w, dir) }); i >= 0 {
		p.exposed = "it lies under " + p.writable[i] + ", which commands may write"
		return
	}
	var others []string
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		parent := filepath.Dir(dir)
		p.watch(dir)
		entries, err := os.ReadDir(parent)
		if err != nil {
			p.exposed = "its ancestor " + parent + " cannot be listed, so commands may read it"
			return
		}
		for _, entry := range entries {
			if entry.Name() != filepath.Base(dir) && entry.Type() != os.ModeSymlink { // the target of a link is covered by another rule
				others = append(others, filepath.Join(parent, entry.Name()))
			}
			if entry.Type().IsRegular() {
				p.files = append(p.files, filepath.Join(parent, entry.Name()))
			}
		}
	}
	p.readable = others
}

// watch stamps the nearest existing parent of path, so that the plan notices when path is created, removed or replaced.
func (p *plan) watch(path string) {
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if slices.ContainsFunc(p.parents, func(s stamp) bool { return s.path == path }) {
			return
		}
		if parent := takeStamp(path); parent.inode != 0 {
			p.parents = append(p.parents, parent)
			return
		}
	}
}

// upToDate reports that a new plan would be the same. It may say no when it would be.
func (p *plan) upToDate() bool {
	return !slices.ContainsFunc(p.parents, func(s stamp) bool {
		return s != takeStamp(s.path) || p.made.Sub(time.Unix(s.modified.Unix())).Abs() < clockTick
	})
}

func (p *plan) grantsTheSame(other *plan) bool {
	return slices.Equal(p.writable, other.writable) && slices.Equal(p.readable, other.readable) && slices.Equal(p.inodes, other.inodes)
}

// namesLargeFile also counts a file that is gone, whose size can no longer be read.
func (p *plan) namesLargeFile() bool {
	const large = 1 << 20
	return slices.ContainsFunc(p.files, func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || info.Size() >= large
	})
}

// allows reports whether a real path may be written.
func (p *plan) allows(path string) bool {
	return slices.ContainsFunc(p.writable, func(w string) bool { return roots.Within(w, path) })
}
