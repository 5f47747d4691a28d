package checkpoint

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/vcs/gitstate"
)

func (s *scan) noteGitDir(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gitDirs = append(s.gitDirs, dir)
}

// readGitDirs returns the items of each git directory that the walk has found, if it may have changed.
func (s *scan) readGitDirs() map[string]tree {
	var dirs []string
	for _, dir := range s.gitDirs {
		dirs = append(dirs, gitstate.Within(dir)...)
	}
	slices.Sort(dirs)
	changed := map[string]tree{}
	for _, dir := range slices.Compact(dirs) {
		if items := s.readIfChanged(dir); items != nil {
			changed[dir] = items
		}
	}
	return changed
}

// readIfChanged reads nothing if the git directory's fingerprint, which its entry holds as its
// inode, is the same as before.
func (s *scan) readIfChanged(dir string) tree {
	folder := gitPath(dir, "")
	sum, changed := gitstate.Fingerprint(dir)
	now := stateOf(&unix.Stat_t{Mode: unix.S_IFDIR, Ino: sum, Ctim: unix.NsecToTimespec(changed)}, s.began)
	if s.index.get(folder).stillDescribes(now) && len(s.scope[asDir(folder)]) == 0 {
		if s.index.markSeen(folder, s.serial); s.scope.hasEverything() {
			s.index.markSeenIn(folder, s.serial)
		}
		return nil
	}
	items := s.readGit(dir, s.index.get(gitPath(dir, gitstate.Index)))
	for _, item := range items {
		now.racy = now.racy || item.skipReason == unsaved // The next scan tries again.
	}
	if items != nil {
		items[folder] = now
	}
	return items
}

// noteGitItems notes the items of some git directories, and keeps the objects that they need.
func (s *scan) noteGitItems(byDir map[string]tree) {
	s.listed[gitTop] = true
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		items, folder, differs := byDir[dir], gitPath(dir, ""), false
		for path, item := range items {
			differs = differs || !item.same(s.index.get(path))
		}
		common := gitstate.CommonDir(dir)
		unkept := s.index.get(gitPath(common, unkeptObjects)).exists()
		if differs {
			unkept = s.keepObjects(common, !s.index.get(folder).exists()) != nil
		}
		if unkept && dir == common {
			items[gitPath(dir, unkeptObjects)] = state{mode: unix.S_IFREG, skipReason: tooLarge}
		}
		s.listed[folder] = true
		for path, item := range items {
			s.index.markSeen(path, s.serial)
			s.note(path, item)
		}
	}
}

// readGit returns the states of a git directory and its items, and stores their values. It
// does not read the index again if lastIndex still describes it.
func (h *History) readGit(dir string, lastIndex state) tree {
	d, err := h.openGitDir(dir, false)
	if err != nil {
		return nil
	}
	defer d.Root.Close()
	items := tree{gitPath(dir, ""): state{mode: unix.S_IFDIR}}
	if !d.Supported() {
		var stat unix.Stat_t // Its time shows that git has done something.
		_ = unix.Stat(dir, &stat)
		items[gitPath(dir, unknownFormat)] = state{mode: unix.S_IFREG, skipReason: unreadable, stamp: stamp{modified: stat.Mtim.Nano()}}
		return items
	}
	values := d.Read()
	if values == nil {
		return nil
	}
	for item, value := range values {
		if value.Exists() {
			items[gitPath(dir, item)] = h.storeValue(value)
		}
	}
	if d.Has("lfs/objects") {
		items[gitPath(dir, lfsFiles)] = state{mode: unix.S_IFREG, skipReason: tooLarge}
	}
	var stat unix.Stat_t
	if unix.Lstat(dir+"/index", &stat) != nil {
		return items
	}
	index, file := lastIndex, stateOf(&stat, time.Now())
	if index.racy || index.stamp != file.stamp || !index.stored() || h.objects.size(index.hash) == 0 {
		index = h.storeValue(d.ReadIndex())
		index.stamp, index.racy = file.stamp, file.racy
	}
	if index.exists() {
		items[gitPath(dir, gitstate.Index)] = index
	}
	return items
}

func (h *History) storeValue(v gitstate.Value) state {
	switch {
	case !v.Exists():
		return state{}
	case v.Unreadable:
		return state{mode: unix.S_IFREG, skipReason: unreadable}
	case !v.ID.IsZero():
		return state{mode: refMode, hash: v.ID}
	}
	size := int64(len(v.Data))
	hash, err := h.objects.put(bytes.NewReader(v.Data), size)
	if err != nil {
		return state{mode: unix.S_IFREG, skipReason: unsaved}
	}
	return state{mode: unix.S_IFREG, hash: hash, stamp: stamp{size: size}}
}

func (h *History) loadValue(s state) (gitstate.Value, error) {
	if !s.stored() {
		return gitstate.Value{ID: s.hash}, nil
	}
	var data bytes.Buffer
	err := h.objects.copyTo(&data, s.hash)
	return gitstate.Value{Data: data.Bytes()}, err
}

// rereadGit adds to now the present state of each of git's items that before has.
func (h *History) rereadGit(before, now tree) {
	dirs := map[string]tree{}
	for path := range before {
		if dir := onDisk(path); isGitPath(path) {
			if _, read := dirs[dir]; !read {
				dirs[dir] = h.readGit(dir, state{})
			}
			now[path] = dirs[dir][path]
		}
	}
}
