// Package rootstest builds small workspaces for tests.
package rootstest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots"
)

// Tree maps a relative path to its content. A path that ends in a slash is a
// directory, and content that starts with "-> " is a symbolic link.
type Tree map[string]string

// Workspace is a temporary directory that is the only root of Set.
type Workspace struct {
	Dir string
	Set *roots.Set
	Top roots.Path
}

// New makes a workspace that holds tree.
func New(t testing.TB, policy roots.Policy, tree Tree) Workspace {
	t.Helper()
	dir := t.TempDir()
	tree.Write(t, dir)
	return Open(t, policy, dir)
}

// Open makes a workspace of an existing directory.
func Open(t testing.TB, policy roots.Policy, dir string) Workspace {
	t.Helper()
	set, err := roots.Open([]string{dir}, policy)
	Must(t, err)
	t.Cleanup(func() { Must(t, set.Close()) })
	return Workspace{Dir: set.Dirs()[0], Set: set, Top: set.Tops()[0]}
}

// Write creates the tree in dir.
func (tree Tree) Write(t testing.TB, dir string) {
	t.Helper()
	for rel, content := range tree {
		name := dir + "/" + rel
		Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			Must(t, os.Symlink(target, name))
		} else if !strings.HasSuffix(rel, "/") {
			Must(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
}

// Read returns all that dir holds, every directory included.
func Read(t testing.TB, dir string) Tree {
	t.Helper()
	tree := Tree{}
	Must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		rel := strings.TrimPrefix(name, dir+"/")
		switch {
		case err != nil || name == dir:
		case entry.IsDir():
			tree[rel+"/"] = ""
		case entry.Type() == fs.ModeSymlink:
			tree[rel], err = os.Readlink(name)
			tree[rel] = "-> " + tree[rel]
		case entry.Type().IsRegular():
			var content []byte
			content, err = os.ReadFile(name)
			tree[rel] = string(content)
		default:
			tree[rel] = entry.Type().String()
		}
		return err
	}))
	return tree
}

// Git prepares a git command in dir that reads none of the user's settings.
func Git(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("this machine lacks git (Debian package git)")
	}
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=/nonexistent", "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
