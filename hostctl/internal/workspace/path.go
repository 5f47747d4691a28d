package workspace

import (
	"os"
	"path/filepath"
)

// SameFile reports whether two paths name one file or folder. Other tools record
// a path as their user typed it, which may be through a link or in another case.
func SameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || (errA == nil && errB == nil && os.SameFile(first, second))
}

// IsWithin reports whether path is folder or lies under it.
func IsWithin(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}
