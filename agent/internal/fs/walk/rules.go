package walk

import (
	"io"
	"os"

	"bulkhead/agent/internal/fs/gitignore"
	"bulkhead/agent/internal/fs/roots"
)

const (
	gitName    = ".git"
	ignoreName = ".gitignore"

	// maxIgnoreFile is how much of an ignore file is read.
	maxIgnoreFile = 256 << 10
)

// ignoreScope holds the ignore rules that apply inside one directory.
type ignoreScope struct {
	rules *gitignore.Rules
	// ignored is set when the directory itself is ignored, and with it all that it holds.
	ignored bool
}

func (s *ignoreScope) ignores(rel string, isDir bool) bool {
	return s.ignored || s.rules.Match(rel, isDir)
}

// load adds the rules of dir to those inherited. As in git, the top of a repository inherits
// none. mayHave reports whether dir may have an entry, which saves looking for one that it
// does not have.
func (s *ignoreScope) load(dir roots.Dir, rel string, mayHave func(name string) bool) {
	if s.ignored {
		return
	}
	if mayHave(gitName) {
		if _, err := dir.Lstat(gitName); err == nil {
			s.rules = new(gitignore.Rules).With(rel, readExcludes(dir))
		}
	}
	if mayHave(ignoreName) {
		s.rules = s.rules.With(rel, ReadIgnoreFile(dir, ignoreName))
	}
}

func readExcludes(dir roots.Dir) []byte {
	git, err := dir.Sub(gitName)
	if err != nil {
		return nil
	}
	defer git.Close()
	info, err := git.Sub("info")
	if err != nil {
		return nil
	}
	defer info.Close()
	return ReadIgnoreFile(info, "exclude")
}

// ReadIgnoreFile returns the content of an ignore file in dir. As for git, one
// that is unreadable, or is not a regular file, is empty.
func ReadIgnoreFile(dir roots.Dir, name string) []byte {
	file, _, err := dir.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxIgnoreFile))
	return content
}

// rulesAbove gives the scope that the directory p inherits.
func rulesAbove(p roots.Path) ignoreScope {
	if p.Rel == "." {
		return ignoreScope{}
	}
	s := rulesIn(p.Parent())
	s.ignored = s.ignores(p.Rel, true)
	return s
}

func rulesIn(p roots.Path) ignoreScope {
	s := rulesAbove(p)
	if dir, err := p.OpenDir(); err == nil {
		defer dir.Close()
		s.load(dir, p.Rel, func(string) bool { return true })
	}
	return s
}

// Ignored is Entry.Ignored for a single path.
func Ignored(p roots.Path, isDir bool) bool {
	if p.Rel == "." {
		return false
	}
	s := rulesIn(p.Parent())
	return s.ignores(p.Rel, isDir)
}
