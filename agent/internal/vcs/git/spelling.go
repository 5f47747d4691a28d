package git

import (
	"strings"

	"bulkhead/agent/internal/fs/roots"
)

// orLookalike gives the existing file that path only looks like, unless git
// knows path itself, as it does a file that was deleted or renamed.
func (s *session) orLookalike(path roots.Path) roots.Path {
	existing, ok := path.Lookalike()
	if !ok {
		return path
	}
	if known, _ := s.query("ls-files", "--with-tree=HEAD", "--", ":(literal)"+path.Abs); known != "" {
		return path
	}
	s.notice("The path is spelt %+q on disk, which looks the same as the one given.", existing.Abs)
	return existing
}

// escapeExistingDirs makes the directories at the start of a glob literal, as far
// as they exist, so that app/[id]/* means the folder called [id].
func escapeExistingDirs(dir roots.Path, glob string) string {
	name, rest, more := strings.Cut(glob, "/")
	if _, absent := dir.Join(name).Lstat(); !more || absent != nil {
		return glob
	}
	return strings.NewReplacer(`\`, `\\`, "[", `\[`).Replace(name) + "/" + escapeExistingDirs(dir.Join(name), rest)
}
