package git

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/roots"
)

// repository is a working tree, as far as the roots show it.
type repository struct {
	layout
	// base is where git runs, and where the paths that it prints start: the
	// top of the working tree, or the root if the top lies above that.
	base roots.Path
	// cwd is where the call's own paths start.
	cwd roots.Path
}

// layout is where a repository's parts are. Any may lie outside the roots.
type layout struct {
	top       string
	gitDir    string
	commonDir string // differs from gitDir in a linked worktree
}

// whole reports whether all of the working tree is inside a root.
func (r repository) whole() bool { return r.base.Abs == r.top }

func locate(set *roots.Set, name string) (repository, error) {
	cwd, err := set.ResolveDir(name)
	if err != nil {
		return repository{}, err
	}
	found, ok := discover(cwd.Abs)
	if !ok {
		return repository{}, fault.New(NotRepository, "%s is not in a git repository's working tree", cwd.Abs).Next("Give the repository's directory as cwd, or clone one.")
	}
	base := cwd
	for base.Abs != found.top && base.Rel != "." {
		base = base.Parent()
	}
	if base.Abs != found.top && base.IsGitDir() {
		return repository{}, fault.New(NotRepository, "%s looks like a bare repository", base.Abs).Next("Work in a repository that has a working tree.")
	}
	return repository{layout: found, base: base, cwd: cwd}, nil
}

// discover looks upwards for a .git and for nothing else. Git's own search
// would also stop at a folder that resembles a bare repository, and obey the
// config file in it.
func discover(dir string) (layout, bool) {
	for ; ; dir = filepath.Dir(dir) {
		if found, ok := layoutAt(dir); ok {
			return found, true
		}
		if dir == "/" {
			return layout{}, false
		}
	}
}

func layoutAt(top string) (layout, bool) {
	found := layout{top: top, gitDir: filepath.Join(top, ".git")}
	if target, ok := strings.CutPrefix(readSmall(found.gitDir), "gitdir: "); ok {
		found.gitDir = from(top, strings.TrimRight(target, "\r\n"))
	}
	if _, err := os.Lstat(filepath.Join(found.gitDir, "HEAD")); err != nil && !os.IsPermission(err) {
		return layout{}, false
	}
	found.commonDir = from(found.gitDir, strings.TrimRight(readSmall(filepath.Join(found.gitDir, "commondir")), "\r\n"))
	return found, true
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// maxSmall bounds what is read of one of git's own text files.
const maxSmall = 1 << 20

// readSmall returns a file's content, or nothing if it is not a readable file.
func readSmall(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxSmall))
	return string(content)
}

// LinkedDirs returns the git directories that the roots' repositories keep
// outside the roots, which commands must be able to write to. Call it before any
// command could rewrite a pointer.
func LinkedDirs(set *roots.Set) []string {
	var linked []string
	for _, dir := range set.Dirs() {
		found, ok := discover(dir)
		if !ok {
			continue
		}
		for _, gitDir := range []string{found.gitDir, found.commonDir} {
			// A pointer is text that a command can write, so it must lead to a real one.
			_, notGit := os.Lstat(filepath.Join(gitDir, "HEAD"))
			if _, err := set.Resolve(gitDir); fault.CodeOf(err) == roots.Outside && notGit == nil {
				linked = append(linked, gitDir)
			}
		}
	}
	return slices.Compact(linked)
}
