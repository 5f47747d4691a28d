package contextscan

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/format/index"
	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/smallfile"
)

// maxIndex bounds the index that is read, at roughly 80,000 files, since
// decoding takes several times its size in memory.
const maxIndex = 8 << 20

// tracked is what the repositories in and around a workspace track. It comes
// from their index files, so it needs no git and runs nothing. An index may
// lie outside the roots, as a worktree's does; nothing from it is ever shown.
type tracked struct {
	top string

	mu sync.Mutex
	// paths holds each tracked file below top, and each directory above such a file. names
	// holds the last element of each of those.
	paths, names map[string]bool
	hasLog       bool
	// unreadable lists the repositories whose index could not be read.
	unreadable []string
}

func loadTracked(top string) *tracked {
	t := &tracked{top: top, paths: map[string]bool{}, names: map[string]bool{}}
	for dir := top; !t.enter(dir) && dir != "/"; {
		dir = path.Dir(dir)
	}
	return t
}

// enter reports whether dir is the top of a repository, and if so records what that tracks.
func (t *tracked) enter(dir string) bool {
	if !isRepository(dir) {
		return false
	}
	entries, err := readIndex(dir)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.unreadable = append(t.unreadable, strings.TrimSuffix(dir, "/")+"/")
	}
	inside := strings.TrimSuffix(t.top, "/") + "/"
	for _, entry := range entries {
		for p := path.Join(dir, entry.Name); strings.HasPrefix(p, inside) && !t.paths[p]; p = path.Dir(p) {
			t.paths[p], t.names[path.Base(p)] = true, true
			t.hasLog = t.hasLog || strings.HasSuffix(p, ".log")
		}
	}
	return true
}

func isRepository(dir string) bool {
	_, err := os.Lstat(dir + "/.git")
	return err == nil
}

func readIndex(dir string) ([]*index.Entry, error) {
	gitDir := dir + "/.git"
	if pointer, err := smallfile.Read(gitDir, unix.PathMax); err == nil {
		if gitDir = strings.TrimSpace(strings.TrimPrefix(pointer, "gitdir:")); !path.IsAbs(gitDir) {
			gitDir = dir + "/" + gitDir
		}
	}
	if _, err := os.Stat(gitDir); err != nil {
		return nil, err
	}
	content, err := smallfile.Read(gitDir+"/index", maxIndex)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // Nothing has been added yet.
	} else if err != nil {
		return nil, err
	}
	var decoded index.Index
	err = index.NewDecoder(strings.NewReader(content)).Decode(&decoded)
	return decoded.Entries, err
}

// has reports whether anything at or below abs is tracked, and whether that is known.
func (t *tracked) has(abs string) (isTracked, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.paths[abs] {
		return true, true
	}
	for _, repository := range t.unreadable {
		if strings.HasPrefix(abs, repository) {
			return false, false
		}
	}
	return false, true
}

// markAsSource records that a directory of this name holds source that git does not track, so
// that no glob matches every directory of that name.
func (t *tracked) markAsSource(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.names[name] = true
}

// glob gives the widest pattern for f that covers nothing else that is tracked.
// complete says whether every repository in the workspace has been entered.
func (t *tracked) glob(f *Finding, complete bool) string {
	name := path.Base(f.Path)
	_, ambiguous := directoryReason(name)
	allKnown := complete && len(t.unreadable) == 0
	switch {
	case f.Kind == BloatDirectory && !t.names[name] && (allKnown || !ambiguous):
		return "**/" + name + "/"
	case f.Kind == LargeLog && strings.HasSuffix(name, ".log") && allKnown && !t.hasLog:
		return "**/*.log"
	}
	exact := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?", "\r", "?").Replace(f.Path)
	if trimmed, ok := strings.CutSuffix(exact, " "); ok {
		exact = trimmed + `\ `
	}
	// With no slash before its end, a pattern would match at every depth.
	if name == strings.TrimSuffix(f.Path, "/") || strings.ContainsAny(exact[:1], "#!") {
		return "/" + exact
	}
	return exact
}
