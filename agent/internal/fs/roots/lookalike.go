package roots

import (
	"errors"
	"io/fs"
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
	look := func(name string) string { return strings.Trim(text.Appearance(name), " ") }
	for want := look(name); err == nil; {
		var batch []string
		batch, err = listing.Readdirnames(1024)
		found = append(found, slices.DeleteFunc(batch, func(entry string) bool { return look(entry) != want })...)
	}
	slices.Sort(found)
	return found
}
