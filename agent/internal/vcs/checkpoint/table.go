package checkpoint

import (
	"iter"
	"maps"
	"path"
	"strings"
)

// table holds entries by their absolute path, grouped by directory. That finds a
// directory's entries at once, and stores its path only once.
type table struct {
	// dirs is keyed by a directory's path with a final slash, and then by name.
	dirs map[string]map[string]*entry
	size int
}

func newTable() table { return table{dirs: map[string]map[string]*entry{}} }

type entry struct {
	state
	// seenInScan is the last scan that found the path. Only one goroutine of a scan visits
	// each path, so writing it needs no lock.
	seenInScan uint64
}

func asDir(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

// get returns nil if there is no entry.
func (t *table) get(abs string) *entry {
	dir, name := path.Split(abs)
	return t.dirs[dir][name]
}

func (t *table) set(abs string, e *entry) {
	dir, name := path.Split(abs)
	entries := t.dirs[dir]
	if entries == nil {
		entries = map[string]*entry{}
		t.dirs[strings.Clone(dir)] = entries
	}
	if entries[name] == nil {
		t.size++
	}
	entries[strings.Clone(name)] = e
}

func (t *table) remove(abs string) {
	dir, name := path.Split(abs)
	if entries := t.dirs[dir]; entries[name] != nil {
		t.size--
		if delete(entries, name); len(entries) == 0 {
			delete(t.dirs, dir)
		}
	}
}

// in yields the entries of one directory, by path.
func (t *table) in(dir string) iter.Seq2[string, *entry] {
	return func(yield func(string, *entry) bool) {
		dir := asDir(dir)
		for name, e := range t.dirs[dir] {
			if name != "" && !yield(dir+name, e) { // The entry without a name is "/" itself.
				return
			}
		}
	}
}

// all yields every entry, by path.
func (t *table) all(yield func(string, *entry) bool) {
	for dir, entries := range t.dirs {
		for name, e := range entries {
			if !yield(dir+name, e) {
				return
			}
		}
	}
}

// states yields every entry as an update of the index.
func (t *table) states(yield func(change) bool) {
	for abs, e := range t.all {
		if !yield(change{path: abs, after: e.state}) {
			return
		}
	}
}

// merge moves the entries of other into t. One that does not exist removes its path.
func (t *table) merge(other *table) {
	for dir, entries := range other.dirs {
		// A new directory is taken as it is, which keeps a first snapshot from being copied.
		if t.dirs[dir] == nil {
			maps.DeleteFunc(entries, func(_ string, e *entry) bool { return !e.exists() })
			t.dirs[dir], t.size = entries, t.size+len(entries)
			continue
		}
		for name, e := range entries {
			if e.exists() {
				t.set(dir+name, e)
			} else {
				t.remove(dir + name)
			}
		}
	}
	*other = newTable()
}
