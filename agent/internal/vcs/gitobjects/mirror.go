package gitobjects

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// Mirror is a directory that holds all the object files that one repository has had. It keeps
// them apart from other objects, so that they can all be given back without a walk of the history.
type Mirror string

// tempPrefix begins the name of an unfinished copy. Git prunes such a file too, if a kill leaves it.
const tempPrefix = "tmp_obj_"

var objectFile = regexp.MustCompile(`^([0-9a-f]{2}/[0-9a-f]{38}|pack/[^.][^/]*\.(pack|idx|promisor))$`)

// objectFiles lists the loose objects and the packs of an object directory.
func objectFiles(root *os.Root) map[string]bool {
	names := map[string]bool{}
	if root != nil {
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && objectFile.MatchString(name) {
				names[name] = true
			}
			return nil // Git may remove a folder meanwhile.
		})
	}
	return names
}

// missingFrom lists the files of one object directory that another lacks. Git uses a pack as
// soon as its .idx exists, so the names are in reverse order, which puts the .pack first.
func missingFrom(to, from *os.Root) []string {
	names := objectFiles(from)
	for name := range objectFiles(to) {
		delete(names, name)
	}
	return slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Compare(b, a) })
}

// Update adds the files that are new in a repository's object directory, and returns the bytes
// that it copied. It copies only what it can link neither from there nor from the keeper, and
// asks mayCopy first, with the size of the repository's packs and of the new loose objects.
func (m Mirror) Update(objects *os.Root, keeper *Keeper, mayCopy func(bytes int64) bool) (copied int64, err error) {
	if err := os.MkdirAll(string(m), 0o700); err != nil {
		return 0, err
	}
	mirror, err := os.OpenRoot(string(m))
	if err != nil {
		return 0, err
	}
	defer mirror.Close()
	toCopy := slices.DeleteFunc(missingFrom(mirror, objects), func(name string) bool {
		return link(objects, mirror, name) == nil || os.Link(keeper.Dir+"/"+name, string(m)+"/"+name) == nil
	})
	var total int64
	packs, _ := fs.Glob(objects.FS(), "pack/*.pack") // The pattern is valid.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(packs, toCopy)))) {
		total += sizeOf(objects, name)
	}
	fits := mayCopy(total)
	for _, name := range toCopy {
		// Loose objects are the recent work, which is what a prune takes.
		if size := sizeOf(objects, name); !fits && (path.Dir(name) == "pack" || !mayCopy(copied+size)) {
			err = errNoRoom
		} else if copyErr := copyFile(objects, mirror, name); !errors.Is(copyErr, fs.ErrNotExist) {
			copied, err = copied+size, cmp.Or(err, copyErr)
		}
	}
	return copied, err
}

// Restore gives a repository's object directory every file that it has lost.
func (m Mirror) Restore(objects *os.Root) error {
	mirror, err := os.OpenRoot(string(m))
	if err != nil {
		return nil // Nothing has been kept.
	}
	defer mirror.Close()
	for _, name := range missingFrom(objects, mirror) {
		if link(mirror, objects, name) != nil {
			if err := copyFile(mirror, objects, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func sizeOf(root *os.Root, name string) int64 {
	if info, err := root.Lstat(name); err == nil {
		return info.Size()
	}
	return 0
}

func link(from, to *os.Root, name string) error {
	dir, base := path.Split(name)
	_ = to.Mkdir(path.Clean(dir), 0o777) // It mostly exists.
	source, err := from.OpenFile(dir, unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.OpenFile(dir, unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	return unix.Linkat(int(source.Fd()), base, int(target.Fd()), base, 0)
}

func copyFile(from, to *os.Root, name string) error {
	in, err := from.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	temp := path.Join(path.Dir(name), tempPrefix+rand.Text())
	out, err := to.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = io.CopyN(out, in, sizeOf(from, name))
	if err = errors.Join(err, out.Close()); err == nil {
		return to.Rename(temp, name)
	}
	return errors.Join(err, to.Remove(temp))
}

// Prune looks at the files that the repository no longer has: the loose objects in any order, and
// then the packs. It removes those whose objects are all in the packs that stay, and those that
// exceed limit bytes together.
// objects is nil if the repository is gone. Nothing may update the mirror meanwhile.
func (m Mirror) Prune(objects *os.Root, limit int64) error {
	mirror, err := os.OpenRoot(string(m))
	if err != nil {
		return err
	}
	defer mirror.Close()
	temps, _ := fs.Glob(mirror.FS(), "*/"+tempPrefix+"*") // The pattern is valid.
	for _, name := range temps {
		err = errors.Join(err, mirror.Remove(name))
	}
	current, packs := objectFiles(objects), &Keeper{Dir: string(m)}
	packs.Reload()
	defer packs.Close()
	var staying []*pack
	isPacked := func(hash plumbing.Hash) bool {
		return slices.ContainsFunc(staying, func(p *pack) bool {
			offset, _ := p.find(hash) // An unreadable pack has nothing.
			return offset > 0
		})
	}
	fits := func(name string) bool {
		size := sizeOf(mirror, name)
		if size > limit {
			return false
		}
		limit -= size
		return true
	}
	var released []*pack
	for _, p := range slices.SortedFunc(slices.Values(packs.loaded()), betterToKeep) {
		if current["pack/"+p.name+".pack"] {
			staying = append(staying, p)
		} else {
			released = append(released, p)
		}
	}
	for name := range objectFiles(mirror) {
		if !current[name] && path.Dir(name) != "pack" && (isPacked(plumbing.NewHash(strings.Replace(name, "/", "", 1))) || !fits(name)) {
			err = errors.Join(err, mirror.Remove(name))
		}
	}
	for _, p := range released {
		if !p.all(isPacked) && fits("pack/"+p.name+".pack") {
			staying = append(staying, p)
		} else {
			err = errors.Join(err, packs.remove(p.name), mirror.RemoveAll("pack/"+p.name+".promisor"))
		}
	}
	return err
}
