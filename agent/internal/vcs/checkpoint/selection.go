package checkpoint

import (
	"iter"

	"bulkhead/agent/internal/fs/glob"
	"bulkhead/agent/internal/fs/roots"
)

// selection is a set of absolute paths, each of which stands for itself and all that
// lies below it. The empty selection has every path.
type selection map[string]bool

func (s selection) has(path string) bool {
	path = onDisk(path)
	return len(s) == 0 || s[path] || s["/"] || isBelow(s, path)
}

// choose finds what a client's paths mean among the changed ones. It also returns those
// that mean none of them.
func (h *History) choose(paths []roots.Path, changed iter.Seq[string]) (chosen selection, unmatched []roots.Path, err error) {
	if len(paths) == 0 {
		return nil, nil, nil
	}
	known := map[string]bool{} // The changed paths and the folders above them.
	for path := range changed {
		path = onDisk(path)
		known[path], known["/"] = true, true
		for dir := range ancestors(path) {
			known[dir] = true
		}
	}
	chosen = selection{}
	for _, p := range roots.RespellFrom(changed, paths) {
		chosen[p.Abs] = true
		// A name such as [id].tsx means itself, if there is or was such a file.
		matched := known[p.Abs]
		if !matched && glob.HasSpecial(p.Rel) && p.Missing() {
			if matched, err = h.addMatches(chosen, p, known); err != nil {
				return nil, nil, err
			}
		}
		if !matched {
			unmatched = append(unmatched, p)
		}
	}
	return chosen, unmatched, nil
}

// addMatches adds the candidates that a glob matches. It matches no hidden name, since a
// client could otherwise spell one out by trying globs.
func (h *History) addMatches(chosen selection, pattern roots.Path, candidates map[string]bool) (matched bool, err error) {
	list, err := glob.Compile(pattern.Rel)
	if err != nil {
		return false, err
	}
	for path := range candidates {
		if rel, ok := roots.Below(pattern.Root.Dir, path); ok && list.Match(rel) && !h.hidden(path) {
			chosen[path], matched = true, true
		}
	}
	return matched, nil
}

// pathsOf yields the path of each change.
func pathsOf(changes []change) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, c := range changes {
			if !yield(c.path) {
				return
			}
		}
	}
}

// folded is an item, and the items below it that are not shown.
type folded[T any] struct {
	item  T
	below []T
}

// fold puts the items of each whole folder under that folder's item, unless they are
// few enough to name. A folder must come before its entries.
func fold[T any](items []T, pathOf func(T) string, isWholeFolder func(T) bool) (lines []folded[T]) {
	below, outermost := map[string][]T{}, map[string]string{}
	for _, item := range items {
		path := pathOf(item)
		for dir := range ancestors(path) {
			if entries, whole := below[dir]; whole {
				below[dir], outermost[path] = append(entries, item), dir
			}
		}
		if outermost[path] == "" && isWholeFolder(item) {
			below[path] = nil
		}
	}
	for _, item := range items {
		switch path := pathOf(item); {
		case len(below[path]) > maxNamed:
			lines = append(lines, folded[T]{item, below[path]})
		case len(below[outermost[path]]) <= maxNamed:
			lines = append(lines, folded[T]{item: item})
		}
	}
	return lines
}
