package checkpoint

import (
	"maps"
	"path"
	"slices"
)

// extent says how closely a scan must look at a path. The zero extent is a stat.
type extent uint8

const (
	// reread is for a file whose content may have changed although its stamp has not.
	reread extent = 1 << iota
	// relist is for a directory whose names may have changed.
	relist
	// relistAll is for a directory in which anything may have changed, at any depth.
	relistAll
	// overtaken marks a path that was updated in the index by something other than a scan.
	overtaken
)

// scope holds the paths that a scan visits, with the directories above them. Everything
// else is taken to be as the index has it. It is keyed like a table.
type scope map[string]map[string]extent

func (s scope) add(abs string, how extent) {
	dir, name := path.Split(abs)
	if s[dir] == nil {
		s[dir] = map[string]extent{}
		if len(dir) > 1 {
			s.add(dir[:len(dir)-1], 0)
		}
	}
	s[dir][name] |= how
}

func (s scope) addAll(other scope) {
	for abs, how := range other.all {
		s.add(abs, how)
	}
}

func (s scope) all(yield func(string, extent) bool) {
	for dir, names := range s {
		for name, how := range names {
			if !yield(dir+name, how) {
				return
			}
		}
	}
}

func (s scope) has(abs string, how extent) bool {
	dir, name := path.Split(abs)
	return s[dir][name]&how != 0
}

// addEverything makes the scan a full one.
func (s scope) addEverything() { s.add("/", relistAll) }

func (s scope) hasEverything() bool { return s.has("/", relistAll) }

// lists reports whether all of a directory's entries are to be visited.
func (s scope) lists(dir string) bool {
	for above := range ancestors(dir) {
		if s.has(above, relistAll) {
			return true
		}
	}
	return s.hasEverything() || s.has(dir, relist|relistAll)
}

// namesIn returns the entries of a directory that the scope names.
func (s scope) namesIn(dir string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(s[asDir(dir)])), func(name string) bool { return name == "" })
}
