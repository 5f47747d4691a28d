package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/secrets"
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

	secrets       secrets.Places
	exposedStores []string // why each of the stores that could not be hidden is exposed

	made       time.Time
	incomplete bool    // a directory could not be listed, as when descriptors run out
	parents    []stamp // the directories in which a change could make the plan out of date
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

// request is what a plan should grant and withhold.
type request struct {
	// writable are granted whole. So are caches, unless one holds a store of secrets.
	writable, caches []string
	state            string
	secrets          secrets.Places
}

func newPlan(r request) *plan {
	p := &plan{made: time.Now(), secrets: r.secrets}
	p.writable = p.resolve(r.writable)
	for _, cache := range p.resolve(r.caches) {
		p.writable = append(p.writable, p.without(cache, r.secrets.Stores)...)
	}
	for _, device := range devices() {
		if resolved, err := filepath.EvalSymlinks(device); err == nil {
			p.writable = append(p.writable, resolved)
		}
	}
	slices.Sort(p.writable)
	p.writable = slices.Compact(p.writable)

	var hidden []string
	if r.state != "" {
		if resolved, err := filepath.EvalSymlinks(r.state); err == nil {
			r.state = resolved
		}
		if p.exposed = p.exposure(r.state); p.exposed == "" {
			hidden = append(hidden, r.state)
		}
	}
	for _, store := range r.secrets.Stores {
		if why := p.exposure(store); why != "" {
			p.exposedStores = append(p.exposedStores, store+": "+why)
		} else {
			hidden = append(hidden, store)
		}
	}
	p.readable = p.without("/", hidden)
	for _, exception := range r.secrets.Exceptions {
		p.watch(exception)
		p.readable = append(p.readable, p.without(exception, []string{r.state})...)
	}
	for _, path := range slices.Concat(p.writable, p.readable, r.secrets.Exceptions) {
		p.inodes = append(p.inodes, takeStamp(path).inode)
	}
	return p
}

// resolve returns the real paths of those that exist, and watches them all.
func (p *plan) resolve(paths []string) (found []string) {
	for _, path := range paths {
		p.watch(path)
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			p.watch(resolved)
			found = append(found, resolved)
		}
	}
	return found
}

// exposure says why a real path cannot be hidden, or returns "".
func (p *plan) exposure(path string) string {
	if i := slices.IndexFunc(p.writable, func(w string) bool { return roots.Within(w, path) }); i >= 0 {
		return "it lies under " + p.writable[i] + ", which commands may write"
	}
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if errors.Is(unix.Access(dir, unix.R_OK), unix.EACCES) {
			return "its ancestor " + dir + " cannot be listed, so commands may read it"
		}
	}
	return ""
}

// without returns the paths that together make up top, less the hidden ones. Landlock can only
// grant, so hiding a path means granting the other entries of each of its ancestors.
func (p *plan) without(top string, hidden []string) (paths []string) {
	if slices.Contains(hidden, top) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(path string) bool { return path != "" && roots.Within(top, path) }) {
		return []string{top}
	}
	p.watch(filepath.Join(top, "any entry"))
	entries, err := os.ReadDir(top)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		p.incomplete = true
	}
	for _, entry := range entries {
		path := filepath.Join(top, entry.Name())
		if entry.Type() != os.ModeSymlink { // the target of a link is covered by another rule
			paths = append(paths, p.without(path, hidden)...)
		}
		if entry.Type().IsRegular() && !slices.Contains(hidden, path) {
			p.files = append(p.files, path)
		}
	}
	return paths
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
func (p *plan) upToDate(now secrets.Places) bool {
	if p.incomplete || !slices.Equal(now.Stores, p.secrets.Stores) || !slices.Equal(now.Exceptions, p.secrets.Exceptions) {
		return false
	}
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
