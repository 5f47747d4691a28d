package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// plan is a policy worked out against the file system as it is now.
type plan struct {
	writable []string // real paths
	readable []string
	exposed  string
	stamps   []stamp
}

// stamp remembers enough of a path to tell that the plan is out of date.
type stamp struct {
	path     string
	entries  bool // whether a new entry in it matters
	inode    uint64
	modified unix.Timespec
}

func takeStamp(path string, entries bool) stamp {
	s := stamp{path: path, entries: entries}
	var stat unix.Stat_t
	if unix.Stat(path, &stat) == nil {
		s.inode = stat.Ino
		if entries {
			s.modified = stat.Mtim
		}
	}
	return s
}

func newPlan(writable []string, state string) *plan {
	p := &plan{}
	for _, path := range writable {
		p.stamps = append(p.stamps, takeStamp(path, false))
		p.addWritable(path)
	}
	for _, path := range devices() {
		p.addWritable(path)
	}
	p.hide(state)
	return p
}

func (p *plan) addWritable(path string) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && !slices.Contains(p.writable, resolved) {
		p.writable = append(p.writable, resolved)
	}
}

// hide makes everything readable but dir. Landlock can only grant, so it
// grants the other entries of each of dir's ancestors.
func (p *plan) hide(dir string) {
	p.readable = []string{"/"}
	if dir == "" {
		return
	}
	p.stamps = append(p.stamps, takeStamp(dir, false))
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	if i := slices.IndexFunc(p.writable, func(w string) bool { return within(dir, w) }); i >= 0 {
		p.exposed = "it lies under " + p.writable[i] + ", which commands may write"
		return
	}
	var others []string
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		parent := filepath.Dir(dir)
		p.stamps = append(p.stamps, takeStamp(parent, true))
		entries, err := os.ReadDir(parent)
		if err != nil {
			p.exposed = "its ancestor " + parent + " cannot be listed, so commands may read it"
			return
		}
		for _, entry := range entries {
			if entry.Name() != filepath.Base(dir) {
				others = append(others, filepath.Join(parent, entry.Name()))
			}
		}
	}
	p.readable = others
}

func (p *plan) current() bool {
	return !slices.ContainsFunc(p.stamps, func(s stamp) bool { return s != takeStamp(s.path, s.entries) })
}

// allows reports whether a real path may be written.
func (p *plan) allows(path string) bool {
	return slices.ContainsFunc(p.writable, func(w string) bool { return within(path, w) })
}

func within(path, dir string) bool {
	return dir == "/" || path == dir || strings.HasPrefix(path, dir+"/")
}
