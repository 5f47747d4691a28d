package checkpoint

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

// storesDir is the folder of the state directory that has a store for each set of
// roots. Its last element is the version of the format.
const storesDir = "checkpoints/v1"

// What a store holds.
const (
	rootsFile     = "roots"        // the roots, each ended by a NUL
	objectsDir    = "objects"      // git's loose objects and packs
	mirrorsDir    = "repositories" // a gitobjects.Mirror for each repository
	stepsDir      = "steps"        // a file for each step, named by its id
	marksDir      = "marks"        // a file for each mark, named by it
	markersDir    = "running"      // a file for each command that has not been recorded
	tempDir       = "drafts"       // files that are being written
	indexFile     = "index"        // the roots as they were last seen
	gcCounterFile = "litter"       // see gcCounter
	txLockFile    = "ledger"       // a lock, which also holds the open transaction
	expiredFile   = "expired"      // the newest id of the steps that expired
	scanLockFile  = "scanner"      // a lock
)

type store struct {
	dir   string
	roots []string
}

func storeFor(stateDir string, tops []roots.Path) store {
	var s store
	for _, top := range tops {
		s.roots = append(s.roots, top.Abs)
	}
	slices.Sort(s.roots)
	key := sha256.Sum256(s.rootList())
	s.dir = filepath.Join(stateDir, storesDir, hex.EncodeToString(key[:8]))
	return s
}

func (s store) rootList() []byte { return []byte(strings.Join(s.roots, "\x00") + "\x00") }

func (s store) join(names ...string) string { return s.dir + "/" + strings.Join(names, "/") }

func (s store) create() error {
	for _, dir := range []string{objectsDir, stepsDir, markersDir, tempDir} {
		if err := os.MkdirAll(s.join(dir), 0o700); err != nil {
			return err
		}
	}
	return s.writeBytes(s.join(rootsFile), s.rootList())
}

func (s store) writeBytes(path string, content []byte) error { return s.write(path, fillWith(content)) }

func fillWith(content []byte) func(*os.File) error {
	return func(file *os.File) error {
		_, err := file.Write(content)
		return err
	}
}

// write replaces the file at path with what fill writes. After an error the file is
// unchanged.
func (s store) write(path string, fill func(*os.File) error) error {
	temp, err := os.CreateTemp(s.join(tempDir), "")
	if err != nil {
		return err
	}
	if err = errors.Join(fill(temp), temp.Close()); err == nil {
		if err = unix.Rename(temp.Name(), path); errors.Is(err, fs.ErrNotExist) {
			_ = os.Mkdir(filepath.Dir(path), 0o700) // Another writer may have made it.
			err = unix.Rename(temp.Name(), path)
		}
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // If this fails, a sweep removes it.
	}
	return err
}

// writeInPlace lets fill write to an existing file, which it does not truncate.
func writeInPlace(path string, fill func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

// stores lists the checkpoint stores in a state directory.
func stores(stateDir string) (all []store) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, storesDir)) // It need not exist.
	for _, entry := range entries {
		s := store{dir: filepath.Join(stateDir, storesDir, entry.Name())}
		list, _ := os.ReadFile(s.join(rootsFile)) // Without it, the store has no roots.
		s.roots = strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
		all = append(all, s)
	}
	return all
}

// lastUsed is when a step was last recorded or a command last run.
func (s store) lastUsed() (last time.Time) {
	for _, name := range []string{".", stepsDir, markersDir} {
		if info, err := os.Stat(s.join(name)); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

// expire removes all of an unused store but its newest id, so that ids go on
// from there if its roots are used again.
func (s store) expire() error {
	ids, _ := s.ids() // A store that has expired before has no steps.
	last := max(newest(ids), s.expiredID())
	if last == 0 {
		return os.RemoveAll(s.dir)
	}
	entries, err := os.ReadDir(s.dir)
	if err == nil {
		err = os.WriteFile(s.join(expiredFile), []byte(strconv.Itoa(last)), 0o600)
	}
	for _, entry := range entries {
		if err == nil && entry.Name() != expiredFile {
			err = os.RemoveAll(s.join(entry.Name()))
		}
	}
	return err
}

func (s store) expiredID() int {
	content, _ := os.ReadFile(s.join(expiredFile)) // Most stores have never expired.
	id, _ := strconv.Atoi(string(content))
	return id
}

// Find returns the roots of the history that covers the real directory dir, or
// nil. Of several, it takes the one that was used last.
func Find(stateDir, dir string) (found []string) {
	var last time.Time
	for _, s := range stores(stateDir) {
		covers := slices.ContainsFunc(s.roots, func(root string) bool { return roots.Within(root, dir) })
		if used := s.lastUsed(); covers && used.After(last) {
			found, last = s.roots, used
		}
	}
	return found
}
