package roots

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// A lookalike is an existing name that differs from a missing one only in ways
// that a person cannot see: see text.Appearance. Spaces at either end do not
// count either. macOS saves decomposed accents, and puts a narrow space in the
// name of a screenshot. A model often cannot type either.

// Lookalike returns the existing entry that looks like p, if p does not exist.
// Resolve has already made that substitution; this is for ResolveEntry's paths.
func (p Path) Lookalike() (Path, bool) {
	if !p.Missing() {
		return p, false
	}
	names := lookalikes(p.Parent().Abs, p.Name())
	if len(names) == 0 {
		return p, false
	}
	return p.Parent().Join(names[0]), true
}

// respell replaces each name in rest that does not exist by its lookalike. rest
// starts at dir. Its last name is left alone unless withLast is set.
func respell(dir, rest string, withLast bool) (string, error) {
	names := strings.Split(rest, "/")
	for i, name := range names {
		if !withLast && strings.Join(names[i+1:], "") == "" {
			break
		}
		if isMissing(dir + "/" + name) {
			found := lookalikes(dir, name)
			if len(found) == 0 {
				break
			} else if len(found) > 1 {
				return rest, fault.New(fault.NotFound, "there is no %+q, but there are names that look the same: %+q", name, found).Next("Use one of those exactly.")
			}
			names[i] = found[0]
		}
		dir += "/" + names[i]
	}
	return strings.Join(names, "/"), nil
}

// Missing reports whether nothing exists at p.
func (p Path) Missing() bool { return isMissing(p.Abs) }

func isMissing(abs string) bool {
	var stat unix.Stat_t
	return errors.Is(unix.Lstat(abs, &stat), fs.ErrNotExist)
}

// lookalikes lists, in order, the entries of dir that look like name.
func lookalikes(dir, name string) (found []string) {
	listing, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer listing.Close()
	for want := appearance(name); err == nil; {
		var batch []string
		batch, err = listing.Readdirnames(1024)
		found = append(found, slices.DeleteFunc(batch, func(entry string) bool { return appearance(entry) != want })...)
	}
	slices.Sort(found)
	return found
}

// appearance gives the same text for all the paths that look alike.
func appearance(path string) string {
	names := strings.Split(text.Appearance(path), "/")
	for i, name := range names {
		names[i] = strings.Trim(name, " ")
	}
	return strings.Join(names, "/")
}

// RespellFrom finds lookalikes in a record of absolute paths, which may since have
// been deleted. It replaces each missing path that looks like exactly one recorded
// path or parent of one. If no path is missing, it does not read the record.
func RespellFrom(record iter.Seq[string], paths []Path) []Path {
	spellings := map[string][]string{}
	for _, p := range paths {
		if p.Missing() {
			spellings[appearance(p.Abs)] = nil
		}
	}
	if len(spellings) == 0 {
		return paths
	}
	parent := func(path string) string { return path[:max(0, strings.LastIndexByte(path, '/'))] }
	for abs := range record {
		for look := appearance(abs); abs != ""; abs, look = parent(abs), parent(look) {
			if found, wanted := spellings[look]; wanted && !slices.Contains(found, abs) {
				spellings[look] = append(found, abs)
			}
		}
	}
	paths = slices.Clone(paths)
	for i, p := range paths {
		if found := spellings[appearance(p.Abs)]; len(found) == 1 && p.Missing() {
			if rel, ok := Below(p.Root.Dir, found[0]); ok {
				paths[i] = Path{Root: p.Root, Rel: rel, Abs: found[0], Respelled: found[0] != p.Abs}
			}
		}
	}
	return paths
}
