package checkpoint

import (
	"bytes"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/vcs/gitstate"
	"bulkhead/agent/internal/vcs/protectwatch"
)

// Git's state is kept in the index and in steps as if it were files, so that it is recorded,
// merged and swept like them. Each git directory is a folder in gitTop, with an entry for each
// of its items. Both names are escaped.
const gitTop = "git:"

// These items stand for what is not covered, so that a reply can name it.
const (
	unkeptObjects = "objects"
	lfsFiles      = "lfs"
	unknownFormat = "format"
	pushPrefix    = "push to " // followed by a remote-tracking branch
)

const branchPrefix, remotePrefix = "refs/heads/", "refs/remotes/"

// refMode is the mode of a ref whose hash is the object that it names. Any other item is a
// file that holds its value.
const refMode = uint32(filemode.Submodule)

// gitPath is the path of an item, or with no item that of the git directory itself.
func gitPath(dir, item string) string {
	return strings.TrimSuffix(gitTop+"/"+url.PathEscape(dir)+"/"+url.PathEscape(item), "/")
}

func isGitPath(path string) bool { return strings.HasPrefix(path, gitTop) }

func splitGitPath(path string) (dir, item string) {
	dir, item, _ = strings.Cut(strings.TrimPrefix(path, gitTop+"/"), "/")
	dir, _ = url.PathUnescape(dir) // gitPath has escaped both.
	item, _ = url.PathUnescape(item)
	return dir, item
}

// onDisk is the path by which a change is chosen: for git's state, the git directory.
func onDisk(path string) string {
	if isGitPath(path) {
		path, _ = splitGitPath(path)
	}
	return path
}

func (c change) isGit() bool { return isGitPath(c.path) }

func (c change) isPush() bool {
	return c.isGit() && strings.Contains(c.path, "/"+url.PathEscape(pushPrefix))
}

// movesGit reports whether the change is one to git's state that a restore would take back.
func (c change) movesGit() bool { return c.isGit() && c.undoable() }

// isWholeGitDir reports whether the change makes or deletes a git directory.
func (c change) isWholeGitDir() bool { return c.isGit() && c.isFolderChange() }

// isWholeRepository reports whether the change makes or deletes a repository. A linked worktree is not one.
func (c change) isWholeRepository() bool {
	return c.isWholeGitDir() && gitstate.CommonDir(onDisk(c.path)) == onDisk(c.path)
}

func (c change) makesRepository() bool { return c.isWholeRepository() && !c.before.exists() }

// newRepository is how the making of a repository is named as not covered. A restore never
// removes one, since it may hold more than its items and objects.
func newRepository(dir string) change {
	return change{path: dir, after: state{mode: unix.S_IFDIR, skipReason: gitDirectory}}
}

// objectsAreUnkept reports whether the change is to a repository whose mirror is incomplete.
func (h *History) objectsAreUnkept(c change) bool {
	return c.isGit() && h.index.get(gitPath(gitstate.CommonDir(onDisk(c.path)), unkeptObjects)).exists()
}

// openGitDir opens a directory that lies in a root or in one of Options.GitDirs.
func (h *History) openGitDir(dir string, create bool) (d gitstate.Dir, err error) {
	for _, top := range slices.Concat(h.store.roots, h.options.GitDirs) {
		rel, ok := roots.Below(top, dir)
		if !ok || roots.Within(h.store.dir, dir) {
			continue
		}
		root, err := os.OpenRoot(top)
		if err != nil {
			return d, err
		}
		if create {
			_ = root.MkdirAll(rel, 0o777) // If this fails, so does the opening.
		}
		d.Path = dir
		d.Root, err = root.OpenRoot(rel)
		_ = root.Close() // Closing a directory loses no data.
		return d, err
	}
	return d, fs.ErrPermission
}

// configSumSize is how much of the hash of a git directory's own entry is a checksum of its
// config and hooks, which a command's result warns of.
const configSumSize = 16

func gitDirHash(dir string) (hash plumbing.Hash) {
	copy(hash[:configSumSize], protectwatch.Checksum(dir))
	return hash
}

func (c change) inGitDir() bool {
	return c.before.skipReason == gitDirectory && c.after.skipReason == gitDirectory
}

// gitConfigChanged reports whether a repository's config or hooks changed.
func (c change) gitConfigChanged() bool {
	return c.inGitDir() && !bytes.Equal(c.before.hash[:configSumSize], c.after.hash[:configSumSize])
}
