package checkpoint

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"io/fs"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"

	"bulkhead/agent/internal/vcs/protectwatch"
)

// A git directory's content is not stored. Its hash holds two checksums instead,
// so that a result can say what changed in it: first one of the config and the
// hooks, and then one of the refs.
const configSumSize = 16

// refFiles are where git keeps HEAD, the branches, the tags and the stash.
var refFiles = []string{"HEAD", "packed-refs", "refs/heads", "refs/tags", "refs/stash", "reftable/tables.list"}

func gitDirHash(dir string) (hash plumbing.Hash) {
	configSum, gitDirs := protectwatch.Inspect(dir)
	refsSum := fnv.New32a()
	for _, gitDir := range gitDirs {
		for _, name := range refFiles {
			// Git replaces a ref's file to change it, so its time is enough. A missing file adds nothing.
			_ = filepath.WalkDir(filepath.Join(gitDir, name), func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					if info, err := entry.Info(); err == nil {
						fmt.Fprintln(refsSum, path, info.Size(), info.ModTime().UnixNano())
					}
				}
				return nil
			})
		}
	}
	copy(hash[:configSumSize], configSum)
	copy(hash[configSumSize:], refsSum.Sum(nil))
	return hash
}

func (c change) inGitDir() bool {
	return c.before.skipReason == gitDirectory && c.after.skipReason == gitDirectory
}

// gitConfigChanged reports whether a repository's config or hooks changed.
func (c change) gitConfigChanged() bool {
	return c.inGitDir() && !bytes.Equal(c.before.hash[:configSumSize], c.after.hash[:configSumSize])
}

// gitRefsChanged reports whether a repository's HEAD, branches, tags or stash changed.
func (c change) gitRefsChanged() bool {
	return c.inGitDir() && !bytes.Equal(c.before.hash[configSumSize:], c.after.hash[configSumSize:])
}
