package git

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/smallfile"
	"bulkhead/internal/fault"
)

// repository is the part of a working tree that lies inside the roots.
type repository struct {
	layout
	// base is where git runs, and where the paths that it prints start: the
	// top of the working tree, or the root if the top lies above that.
	base roots.Path
	// cwd is where the relative paths in the call's arguments start.
	cwd roots.Path
}

// layout holds the paths of a repository's parts. Any of them may lie outside the roots.
type layout struct {
	top       string
	gitDir    string
	commonDir string // differs from gitDir in a linked worktree
	link      string // the path in a .git that is a file, as it is written there
}

// insideRoots reports whether all of the working tree is inside a root.
func (r repository) insideRoots() bool { return r.base.Abs == r.top }

func locate(set *roots.Set, name string) (repository, error) {
	cwd, err := set.ResolveDir(name)
	if err != nil {
		return repository{}, err
	}
	found, err := discover(cwd.Abs)
	if err != nil {
		return repository{}, err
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

// discover searches upwards for a .git. Git's own search would also stop at a
// folder that resembles a bare repository, and would obey the config file in it.
func discover(start string) (layout, error) {
	for dir := start; ; dir = filepath.Dir(dir) {
		if found, ok := layoutAt(dir); ok || found.link != "" {
			return found, found.brokenLink()
		}
		if dir == "/" {
			return layout{}, fault.New(NotRepository, "%s is not in a git repository's working tree", start).Next("Give the repository's directory as cwd, or clone one.")
		}
	}
}

// layoutAt reads top/.git, and reports whether it leads to a git directory.
func layoutAt(top string) (layout, bool) {
	found := layout{top: top, gitDir: filepath.Join(top, ".git")}
	if target, ok := strings.CutPrefix(readGitFile(found.gitDir), "gitdir: "); ok {
		found.link = strings.TrimRight(target, "\r\n")
		found.gitDir = absolute(top, found.link)
	}
	found.commonDir = absolute(found.gitDir, strings.TrimRight(readGitFile(filepath.Join(found.gitDir, "commondir")), "\r\n"))
	return found, isGitDir(found.gitDir)
}

// isGitDir reports whether dir looks like a git directory. It also accepts one that may not be
// entered, so that git itself reports the denied permission.
func isGitDir(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "HEAD"))
	return err == nil || os.IsPermission(err)
}

var (
	windowsPath = regexp.MustCompile(`^([A-Za-z]:|//|\\\\)`)
	// linkedPart matches the end of a worktree's or submodule's git directory, below the main one.
	linkedPart = regexp.MustCompile(`(\.git)/(worktrees|modules)/.*|/worktrees/[^/]+$`)
)

// brokenLink explains a .git file that leads to no git directory. It returns nil for any other layout.
func (l layout) brokenLink() error {
	if l.link == "" || (isGitDir(l.gitDir) && isGitDir(l.commonDir)) {
		return nil
	}
	broken := fault.New(NotRepository, "%s is a worktree or submodule whose git directory, %q, is missing here", l.top, l.link)
	main := linkedPart.ReplaceAllString(l.gitDir, "$1")
	if isGitDir(l.gitDir) {
		main = l.commonDir
	}
	switch {
	case windowsPath.MatchString(l.link):
		return broken.Next("A Windows path cannot be mounted as it is. Ask the user to run `git worktree repair --relative-paths` on the host, and to mount the folder that holds both the worktree and its repository.")
	case isGitDir(main):
		return broken.Next("The repository at %q no longer lists it. Ask the user to add it again.", main)
	}
	return broken.Next("Ask the user to mount the repository's git directory at %q in the container, and to restart the agent.", main)
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// maxGitFile bounds how much is read of a text file in a git directory.
const maxGitFile = 1 << 20

// readGitFile returns a file's content, or "" if it is not a readable file.
func readGitFile(path string) string {
	content, _ := smallfile.Read(path, maxGitFile)
	return content
}

// LinkedDirs returns the git directories that the roots' repositories keep
// outside the roots, which commands must be able to write to. Call it before any
// command could rewrite a .git file.
func LinkedDirs(set *roots.Set) []string {
	var linked []string
	for _, dir := range set.Dirs() {
		found, err := discover(dir)
		if err != nil {
			continue
		}
		for _, gitDir := range []string{found.gitDir, found.commonDir} {
			// An earlier command may have rewritten the .git file, so only a real git directory counts.
			if _, err := set.Resolve(gitDir); fault.CodeOf(err) == roots.Outside && exists(gitDir+"/HEAD") {
				linked = append(linked, gitDir)
			}
		}
	}
	return slices.Compact(linked)
}
