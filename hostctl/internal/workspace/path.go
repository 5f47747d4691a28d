package workspace

import "os"

// SameFile reports whether two paths name one file or folder. Other tools record
// a path as their user typed it, which may be through a link or in another case.
func SameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || (errA == nil && errB == nil && os.SameFile(first, second))
}
