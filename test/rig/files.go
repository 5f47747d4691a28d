package rig

import (
	"os"
	"path/filepath"
	"testing"
)

// Tree makes a temporary folder that holds files, keyed by slash-separated path.
func Tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	WriteTree(t, dir, files)
	return dir
}

// WriteTree adds files to dir, with the folders that they need.
func WriteTree(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Write(t, path, content)
	}
}

// Write gives a file its content.
func Write(t testing.TB, path, content string) {
	t.Helper()
	Must(t, os.WriteFile(path, []byte(content), 0o644))
}

// Read returns the content of the file whose path has these parts.
func Read(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return string(content)
}

// Holds ends the test unless a file's content is want.
func Holds(t testing.TB, path, want string) {
	t.Helper()
	if got := Read(t, path); got != want {
		t.Fatalf("%s holds %.2000q, not %.2000q", path, got, want)
	}
}
