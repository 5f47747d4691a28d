// Package statedir finds and opens the agent's private directory. The directory
// has mode 0700 and a format version, and several agents may share it.
package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"bulkhead/internal/fault"
)

// Unusable is the code of a state directory that cannot be opened.
const Unusable fault.Code = "STATE_UNUSABLE"

// formatVersion is the version of the directory's layout. Stores within it that have
// a format of their own also have their own version.
const formatVersion = "1"

// Dir is the path of a state directory.
type Dir string

// Join is the path of an entry in the directory.
func (d Dir) Join(name string) string { return filepath.Join(string(d), name) }

// Owner returns who owns a file, and false if it cannot be seen.
func Owner(path string) (uid, gid int, ok bool) {
	var info syscall.Stat_t
	if syscall.Stat(path, &info) != nil {
		return 0, 0, false
	}
	return int(info.Uid), int(info.Gid), true
}

// Shared is the directory of the container's daemon, on the volume that the
// feature or hostctl prepared. ok is false where there is no such volume.
func Shared(volume string) (_ Dir, ok bool) {
	_, _, ok = Owner(volume)
	return Dir(filepath.Join(volume, "state")), ok
}

// Locate returns this user's state directory. It prefers the named one, then one on the
// volume, and then the one under XDG_STATE_HOME.
func Locate(named, volume string) (Dir, error) {
	if named != "" {
		return Dir(named), nil
	}
	if shared, ok := Shared(volume); ok {
		if uid, _, exists := Owner(string(shared)); exists && uid != os.Geteuid() {
			return shared + Dir("-"+strconv.Itoa(os.Geteuid())), nil
		}
		return shared, nil
	}
	if xdg := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(xdg) {
		return Dir(filepath.Join(xdg, "bulkhead")), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fault.New(Unusable, "there is nowhere to keep state: %w", err).Next("Set HOME, or name a directory with --state-dir.")
	}
	return Dir(filepath.Join(home, ".local", "state", "bulkhead")), nil
}

// Prepare creates the directory if need be, makes it private and checks its format.
func (d Dir) Prepare() error {
	found, err := d.initialize()
	if err != nil {
		return fault.New(Unusable, "cannot use the state directory: %w", err).Next("Name a new or empty directory of your own with --state-dir.")
	}
	// The version file is empty while another agent is writing it, or if a crash interrupted
	// that.
	if found != formatVersion && found != "" {
		return fault.New(Unusable, "the state directory %s has format %q, and this agent reads format %s", d, found, formatVersion).
			Next("Use the newer agent that wrote it, or name another directory with --state-dir.")
	}
	return nil
}

func (d Dir) initialize() (string, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return "", err
	}
	info, err := os.Stat(string(d))
	if err != nil {
		return "", err
	}
	if info.Mode()&fs.ModeSticky != 0 {
		return "", errors.New(string(d) + " is shared by all users")
	}
	if err := checkUnused(string(d)); err != nil {
		return "", fmt.Errorf("%s %w", d, err)
	}
	if info.Mode().Perm() != 0o700 {
		if err := os.Chmod(string(d), 0o700); err != nil {
			return "", err
		}
	}
	found, err := os.ReadFile(d.Join("version"))
	if errors.Is(err, fs.ErrNotExist) {
		return formatVersion, os.WriteFile(d.Join("version"), []byte(formatVersion+"\n"), 0o600)
	}
	return strings.TrimSpace(string(found)), err
}

// checkUnused fails if dir has files but no version file, so that a mistyped --state-dir does
// not take over a folder. An agent writes the version file first, so looking for it after the
// listing is safe while another agent sets up the directory.
func checkUnused(dir string) error {
	entries, _ := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "lost+found" })
	if _, err := os.Lstat(filepath.Join(dir, "version")); err != nil && len(entries) > 0 {
		return errors.New("holds other files")
	}
	return nil
}

// ChownAll makes a user the owner of the directory and all in it. Root calls it
// before it drops to that user, whose id may differ from the last container's.
func (d Dir) ChownAll(uid, gid int) error {
	if err := d.chownAll(uid, gid); err != nil {
		return fault.New(Unusable, "cannot hand the state directory to uid %d: %w", uid, err).Next("Start the agent as that user, or name another directory with --state-dir.")
	}
	return nil
}

func (d Dir) chownAll(uid, gid int) error {
	if err := os.MkdirAll(filepath.Dir(string(d)), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(string(d), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Anyone may have made this entry, so a link must not lead the walk elsewhere.
	dir, err := os.OpenFile(string(d), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	fdPath := "/proc/self/fd/" + strconv.Itoa(int(dir.Fd()))
	previous, _, _ := Owner(fdPath)
	if previous == uid {
		return nil
	}
	root, err := os.OpenRoot(fdPath)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := checkUnused(fdPath); err != nil {
		return fmt.Errorf("%s %w", d, err)
	}
	err = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		// A hard link to another user's file keeps its owner.
		if info, err := entry.Info(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != previous {
			return err
		}
		return root.Lchown(path, uid, gid)
	})
	if err != nil {
		return err
	}
	// The directory itself comes last, so that an interrupted change is repeated at the next
	// start.
	return dir.Chown(uid, gid)
}
