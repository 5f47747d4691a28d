package checkpoint

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/vcs/gitobjects"
)

const (
	// A scan turns to git's objects if it has more than one in bulkShare entries to read.
	bulkShare = 8
	// blockSize is the least that a stored file takes on the disk.
	blockSize = 4096
)

// reuseGitObjects saves a large scan from storing what a repository already holds, and
// where it can, from reading it. After any failure the files are simply read and stored.
func (s *scan) reuseGitObjects(firstSnapshot bool) {
	if s.filesToRead <= s.entries/bulkShare {
		return
	}
	for _, repository := range s.repositories(s.worktrees) {
		// A long history is not worth copying for a small tree.
		worth := s.unreadBytesIn(repository.Worktree)
		if worth == 0 {
			continue
		}
		added, err := s.objects.git.KeepPacks(repository.Objects, func(size int64) bool { return size <= worth && s.objects.hasRoom(size) })
		if err != nil {
			s.options.Log.Debug("a repository's packs were not kept", "repository", repository.Worktree, "error", err)
		}
		if !firstSnapshot {
			s.objects.gcCounter.add(added) // They may replace older ones.
		}
		s.gitObjects[repository.Worktree] = repository.Objects
		// A command could write an index that hides its own changes.
		if !s.keepCovered {
			s.hashCleanFiles(repository)
		}
	}
}

// unreadBytesIn is the room that the unread files below a directory would take.
func (s *scan) unreadBytesIn(top string) (bytes int64) {
	top = asDir(top)
	for dir, entries := range s.found.dirs {
		if strings.HasPrefix(dir, top) {
			for _, e := range entries {
				if e.unread() {
					bytes += e.size + blockSize
				}
			}
		}
	}
	return bytes
}

// repositories returns those of some working trees, and those that a root lies in. It leaves
// out one whose .git leads somewhere that the agent has not been given.
func (h *History) repositories(worktrees []string) (all []gitobjects.Repository) {
	for _, top := range h.tops {
		for dir := range ancestors(top.Abs) {
			if _, err := os.Lstat(dir + "/.git"); err == nil {
				worktrees = append(worktrees, dir)
				break
			}
		}
	}
	for _, worktree := range worktrees {
		r, ok := gitobjects.Find(worktree)
		_, inRoots := h.locate(r.Objects)
		if ok && (inRoots || slices.ContainsFunc(h.options.GitDirs, func(dir string) bool { return roots.Within(dir, r.Objects) })) {
			all = append(all, r)
		}
	}
	return all
}

// hashCleanFiles gives its hash to each file that is known to hold the bytes of a blob, and
// keeps that blob.
func (s *scan) hashCleanFiles(repository gitobjects.Repository) {
	clean := make([]*entry, 0, s.filesToRead)
	for file := range repository.CleanFiles {
		e := s.found.get(file.Path)
		if e != nil && e.unread() && !s.scope.has(file.Path, reread) &&
			uint32(e.inode) == file.Inode && e.size == int64(file.Size) && e.modified == file.Modified && e.changed == file.Changed {
			e.hash, clean = file.Blob, append(clean, e)
		}
	}
	inParallel(len(clean), maxCheckers, func(i int) {
		e := clean[i]
		size, err := s.objects.git.BlobSize(e.hash)
		if err != nil && s.objects.git.KeepLoose(repository.Objects, e.hash, s.objects.hasRoom) == nil {
			size, err = s.objects.git.BlobSize(e.hash)
		}
		if err != nil || size != e.size {
			e.hash = plumbing.ZeroHash
		}
	})
}

// gitObjectsFor returns the object directory of the repository that holds a path, if the
// scan reuses its objects.
func (s *scan) gitObjectsFor(abs string) string {
	for dir := range ancestors(abs) {
		if objects := s.gitObjects[dir]; objects != "" {
			return objects
		}
	}
	return ""
}

// prunePacks removes the packs that no live object needs. It first links those that git has
// made since, which cost nothing and may replace the ones that git has let go.
func (h *History) prunePacks(live map[plumbing.Hash]bool) error {
	if h.objects.git.HasPacks() {
		var worktrees []string
		for dir, entries := range h.index.entries.dirs {
			if entries[".git"] != nil {
				worktrees = append(worktrees, path.Clean(dir))
			}
		}
		for _, r := range h.repositories(worktrees) {
			_, _ = h.objects.git.KeepPacks(r.Objects, func(int64) bool { return false }) // The older ones then stay.
		}
	}
	return h.objects.git.PrunePacks(live)
}
