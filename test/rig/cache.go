package rig

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func cachePath(t testing.TB, name string) string {
	t.Helper()
	base, err := os.UserCacheDir()
	Must(t, err)
	path := filepath.Join(base, "bulkhead", name)
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// Lock waits until no other test, in this process or another, holds name.
func Lock(t testing.TB, name string) (unlock func()) {
	t.Helper()
	lock := flock.New(cachePath(t, filepath.Join("locks", name)))
	Must(t, lock.Lock())
	return func() { _ = lock.Close() }
}

// Cached returns the cache's folder called name, such as "tools/node-22". If no earlier call
// has completed the folder, it calls fill first. A fill that fails, skips or is killed is
// discarded. fill works in the folder's final place, because installers record their own path.
func Cached(t testing.TB, name string, fill func(dir string)) string {
	t.Helper()
	defer Lock(t, name)()
	dir := cachePath(t, name)
	complete := filepath.Join(dir, ".complete")
	if _, err := os.Stat(complete); err != nil {
		Must(t, os.RemoveAll(dir))
		Must(t, os.Mkdir(dir, 0o755))
		fill(dir)
		Must(t, os.WriteFile(complete, nil, 0o644))
	}
	Must(t, os.Chtimes(dir, time.Time{}, time.Now()))
	return dir
}

// prune removes the folders under group that Cached has not lately returned.
func prune(t testing.TB, group string, unused time.Duration) {
	t.Helper()
	dir := cachePath(t, group)
	entries, err := os.ReadDir(dir)
	Must(t, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unused {
			Must(t, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
}

// digest hashes the files under some paths of the repository, except for tests. Reading them
// here also makes `go test` rerun a cached test when they change.
func digest(t testing.TB, paths ...string) string {
	t.Helper()
	repository := os.DirFS(Repository(t))
	sum := sha256.New()
	for _, top := range paths {
		Must(t, fs.WalkDir(repository, top, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.Name() == "testdata":
				return fs.SkipDir
			case !entry.Type().IsRegular() || strings.HasSuffix(path, "_test.go"):
				return nil
			}
			content, err := fs.ReadFile(repository, path)
			fmt.Fprintf(sum, "%s %d\n%s", path, len(content), content)
			return err
		}))
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
}
