package checkpoint

import (
	"iter"
	"strconv"

	"bulkhead/agent/internal/fs/glob"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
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

// ParseID reads the id of a checkpoint. The empty text gives 0, for the newest.
func ParseID(text string) (int, error) {
	id, err := strconv.Atoi(text)
	if text != "" && (err != nil || id < 1) {
		return 0, fault.New(fault.InvalidArgument, "%q is not the id of a checkpoint", clip(text)).Next("Give a number from the list of checkpoints.")
	}
	return id, nil
}

// Select reads a client's choice of a step and of paths in it. A link at the
// end of a name is meant itself. A name may be a glob.
func Select(set *roots.Set, idText string, names []string) (id int, paths []roots.Path, err error) {
	if err := roots.CheckList(names); err != nil {
		return 0, nil, err
	}
	for _, name := range names {
		p, err := set.ResolveEntry(name)
		if err != nil {
			return 0, nil, err
		}
		paths = append(paths, p)
	}
	id, err = ParseID(idText)
	return id, paths, err
}
