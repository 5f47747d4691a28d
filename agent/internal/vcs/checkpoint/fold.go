package checkpoint

import "bulkhead/agent/internal/fs/text"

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

// note says how much the item stands for.
func (f folded[T]) note() string { return "with " + text.Plural(len(f.below), "path") + " in it" }
