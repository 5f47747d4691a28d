package clone

import (
	"io"
	"os"
	"strings"
	"syscall"
)

// CurrentBranch returns the branch that is checked out in a clone, "detached at
// HASH" if none is, or "" if it cannot tell. It reads .git/HEAD without running
// git, and allows for that file being a link, a pipe or very large.
func CurrentBranch(folder string) string {
	const longestHead = 1 << 10
	root, err := os.OpenRoot(folder)
	if err != nil {
		return ""
	}
	defer root.Close()
	file, err := root.OpenFile(".git/HEAD", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := io.ReadAll(io.LimitReader(file, longestHead)) // A failed read matches neither form below.
	head := strings.TrimSpace(string(content))
	if commitHash.MatchString(head) {
		return "detached at " + head[:7]
	}
	// A reftable repository keeps its HEAD elsewhere, and names the branch .invalid here.
	if branch, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok && validBranch.MatchString(branch) && branch != ".invalid" {
		return branch
	}
	return ""
}
