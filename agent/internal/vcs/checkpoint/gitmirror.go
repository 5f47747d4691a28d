package checkpoint

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"

	"bulkhead/agent/internal/vcs/gitobjects"
	"bulkhead/agent/internal/vcs/gitstate"
)

// copyShare is the part of the store's size limit up to which a repository's objects are copied,
// where they cannot be linked.
const copyShare = 4

func (s store) mirror(gitDir string) gitobjects.Mirror {
	key := sha256.Sum256([]byte(gitDir))
	return gitobjects.Mirror(s.join(mirrorsDir, hex.EncodeToString(key[:8])))
}

// withObjects calls use with the object directory of a repository.
func (h *History) withObjects(gitDir string, use func(*os.Root) error) error {
	d, err := h.openGitDir(gitDir+"/objects", false)
	if err != nil {
		return err
	}
	defer d.Root.Close()
	return use(d.Root)
}

// keepObjects brings a repository's mirror up to date. Later copies than the first may replace
// older ones, so they count toward a sweep.
func (h *History) keepObjects(gitDir string, first bool) error {
	return h.withObjects(gitDir, func(objects *os.Root) error {
		copied, err := h.store.mirror(gitDir).Update(objects, &h.objects.git, func(size int64) bool {
			return size <= h.options.MaxBytes/copyShare && h.objects.hasRoom(size)
		})
		if !first {
			h.objects.gcCounter.add(copied)
		}
		return err
	})
}

// pruneMirrors prunes the mirror of each repository that the index or a step has, and removes
// the others.
func (h *History) pruneMirrors() error {
	entries, _ := os.ReadDir(h.store.join(mirrorsDir)) // There need be none.
	if len(entries) == 0 {
		return nil
	}
	steps, err := h.store.heads()
	if err != nil {
		return err
	}
	gitDirs := map[gitobjects.Mirror]string{}
	add := func(path string) {
		dir := gitstate.CommonDir(onDisk(path))
		gitDirs[h.store.mirror(dir)] = dir
	}
	for path := range h.index.entries.in(gitTop) {
		add(path)
	}
	for _, step := range steps {
		_, changes, readErr := h.store.readChanges(step.ID)
		err = errors.Join(err, readErr)
		for path := range pathsWhere(changes, change.isGit) {
			add(path)
		}
	}
	for _, entry := range entries {
		mirror := gitobjects.Mirror(h.store.join(mirrorsDir, entry.Name()))
		if dir, used := gitDirs[mirror]; used {
			_ = h.keepObjects(dir, true) // Without git's new packs, the older ones stay.
			objects, openErr := h.openGitDir(dir+"/objects", false)
			if err = errors.Join(err, mirror.Prune(objects.Root, h.options.MaxBytes)); openErr == nil {
				_ = objects.Root.Close() // Closing a directory loses no data.
			}
		} else if err == nil {
			err = os.RemoveAll(string(mirror))
		}
	}
	return err
}
