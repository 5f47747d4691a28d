// Package gitobjects keeps a repository's objects safe from git gc and rm -rf .git, without
// a second copy of their bytes and without writing to the repository.
//
// Git never changes a pack or a loose object, so a hard link to one is as good as a copy.
// The package reads packs and git's index itself, because go-git holds all of either in
// memory and takes longer over them than git status takes over the whole tree.
package gitobjects

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// maxPacks bounds the open files, and the time to find an object.
const maxPacks = 256

// errNoRoom means that objects could not be linked and were too large to copy, or that
// too many packs are kept already.
var errNoRoom = errors.New("there is no room to keep git's objects")

// Keeper adds git's own files to an object directory, which git can then read too. It links
// them where it can, and otherwise copies them. It is safe for concurrent use.
type Keeper struct {
	// Dir is the object directory. TempDir, on the same file system, is for unfinished copies.
	Dir, TempDir string

	mu    sync.Mutex // orders reloads
	packs atomic.Pointer[[]*pack]
	// lastHit is tried first, since neighbouring files are mostly in one pack.
	lastHit atomic.Pointer[pack]
}

// KeepPacks keeps every pack of the object directory from, and returns the size of those
// that are new. Before it copies one, it asks mayCopy with what that size would then be. It
// goes on after an error.
func (k *Keeper) KeepPacks(from string, mayCopy func(bytes int64) bool) (added int64, err error) {
	for _, name := range packNames(from) {
		if k.named(name) != nil {
			continue
		}
		if len(k.loaded()) >= maxPacks {
			return added, errNoRoom
		}
		// A pack is used as soon as its index exists, so the index comes last.
		size, packErr := k.keep(from, "pack/"+name+".pack", func(size int64) bool { return mayCopy(added + size) })
		if packErr == nil {
			added += size
			_, packErr = k.keep(from, "pack/"+name+".idx", func(int64) bool { return true })
			k.Reload()
		}
		err = errors.Join(err, packErr)
	}
	return added, err
}

// KeepLoose keeps one loose object of the object directory from.
func (k *Keeper) KeepLoose(from string, hash plumbing.Hash, mayCopy func(bytes int64) bool) error {
	_, err := k.keep(from, looseName(hash), mayCopy)
	return err
}

func looseName(hash plumbing.Hash) string {
	name := hash.String()
	return name[:2] + "/" + name[2:]
}

func (k *Keeper) keep(from, name string, mayCopy func(int64) bool) (size int64, err error) {
	source, target := from+"/"+name, k.Dir+"/"+name
	info, err := os.Lstat(source)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return 0, cmp.Or(err, fs.ErrNotExist)
	}
	if err = os.Link(source, target); errors.Is(err, fs.ErrNotExist) {
		_ = os.Mkdir(filepath.Dir(target), 0o700) // Another goroutine may have made it.
		err = os.Link(source, target)
	}
	switch {
	case err == nil || errors.Is(err, fs.ErrExist):
		return info.Size(), nil
	case !mayCopy(info.Size()):
		return 0, errNoRoom
	}
	return info.Size(), k.copy(source, target, info.Size())
}

func (k *Keeper) copy(source, target string, size int64) error {
	in, err := openFile(source)
	if err != nil {
		return err
	}
	defer in.Close()
	temp, err := os.CreateTemp(k.TempDir, "")
	if err != nil {
		return err
	}
	_, err = io.CopyN(temp, in, size)
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), target)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // The owner of TempDir clears what is left.
	}
	return err
}

// openFile does not wait for a pipe, or follow a link, that has taken a file's place.
func openFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
}

func packNames(objectDir string) (names []string) {
	entries, _ := os.ReadDir(objectDir + "/pack") // There need be no packs.
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".idx"); ok && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names
}

// Reload notices the packs that another process has added or removed, and removes any that
// is plainly damaged. The garbage collector closes those that are gone, since they may
// still be in use.
func (k *Keeper) Reload() {
	k.mu.Lock()
	defer k.mu.Unlock()
	var packs []*pack
	for _, name := range packNames(k.Dir) {
		if p := k.named(name); p != nil {
			packs = append(packs, p)
		} else if p, err := openPack(k.Dir+"/pack", name); err == nil {
			packs = append(packs, p)
		} else if errors.Is(err, ErrDamaged) {
			_ = k.remove(name) // It is of no use either way.
		}
	}
	k.packs.Store(&packs)
}

func (k *Keeper) loaded() []*pack {
	if packs := k.packs.Load(); packs != nil {
		return *packs
	}
	return nil
}

func (k *Keeper) named(name string) *pack {
	for _, p := range k.loaded() {
		if p.name == name {
			return p
		}
	}
	return nil
}

// HasPacks reports whether any pack is kept.
func (k *Keeper) HasPacks() bool { return len(k.loaded()) > 0 }

// Close closes the packs.
func (k *Keeper) Close() {
	for _, p := range k.loaded() {
		p.close()
	}
	k.packs.Store(nil)
}

func (k *Keeper) remove(name string) error {
	return errors.Join(os.RemoveAll(k.Dir+"/pack/"+name+".idx"), os.RemoveAll(k.Dir+"/pack/"+name+".pack"))
}

// PrunePacks removes the packs that are not needed for the live objects. Of two that would
// do, it keeps one that a repository still shares, and else the newer. Nothing may be kept
// while it runs.
func (k *Keeper) PrunePacks(live map[plumbing.Hash]bool) (err error) {
	k.Reload()
	defer k.Reload()
	packs := slices.SortedFunc(slices.Values(k.loaded()), betterToKeep)
	needed := map[string]bool{}
	for hash := range live {
		if len(needed) == len(packs) {
			break
		}
		for _, p := range packs {
			if offset, err := p.find(hash); err != nil || offset > 0 {
				if needed[p.name] = true; err == nil {
					break
				}
			}
		}
	}
	entries, _ := os.ReadDir(k.Dir + "/pack") // There need be no packs.
	for _, entry := range entries {
		name, isPack := strings.CutSuffix(entry.Name(), ".pack")
		_, indexErr := os.Lstat(k.Dir + "/pack/" + name + ".idx")
		if isPack && !needed[name] && (k.named(name) != nil || errors.Is(indexErr, fs.ErrNotExist)) {
			err = errors.Join(err, k.remove(name))
		}
	}
	return err
}

func betterToKeep(a, b *pack) int {
	var statA, statB unix.Stat_t
	_, _ = unix.Fstat(int(a.data.Fd()), &statA), unix.Fstat(int(b.data.Fd()), &statB) // Any order is safe.
	return cmp.Or(cmp.Compare(min(statB.Nlink, 2), min(statA.Nlink, 2)), cmp.Compare(statB.Mtim.Nano(), statA.Mtim.Nano()))
}
