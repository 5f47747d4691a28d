package gitstate

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"bulkhead/agent/internal/vcs/gitobjects"
)

// The value of the index is a list of its entries, without the times that git status
// refreshes. Each is "MODE ID STAGE\tPATH\0", as git update-index --index-info reads it.
// The entry of a file that a sparse checkout leaves out begins with skipMark.
const skipMark = "S"

// ReadIndex reads the index. A split or sparse one is unreadable.
func (d Dir) ReadIndex() Value {
	in, size, err := d.open(Index)
	if err != nil {
		return Value{Unreadable: !errors.Is(err, fs.ErrNotExist)}
	}
	defer in.Close()
	list := make([]byte, 0, min(size, maxFile))
	err = gitobjects.ReadIndex(in, func(e gitobjects.IndexEntry) {
		if e.IntentToAdd {
			return // Nothing of it is staged.
		}
		if e.SkipWorktree {
			list = append(list, skipMark...)
		}
		list = append(strconv.AppendUint(list, uint64(e.Mode), 8), ' ')
		list = append(hex.AppendEncode(list, e.Blob[:]), ' ', '0'+e.Stage, '\t')
		list = append(append(list, e.Name...), 0)
	})
	if err != nil {
		return Value{Unreadable: true}
	}
	return Value{Data: list}
}

// entriesByPath splits the value of an index. A path in conflict has several entries.
func (v Value) entriesByPath() map[string]string {
	entries := map[string]string{}
	for entry := range strings.SplitAfterSeq(string(v.Data), "\x00") {
		if _, path, ok := strings.Cut(entry, "\t"); ok {
			entries[path] += entry
		}
	}
	return entries
}

// changedPaths returns the paths whose entries differ, each with its final NUL.
func changedPaths(a, b map[string]string) (paths []string) {
	for path, entries := range a {
		if entries != b[path] {
			paths = append(paths, path)
		}
	}
	for path := range b {
		if a[path] == "" {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// MergeIndex makes both ours' and theirs' changes to base. It fails if they change one path in
// different ways.
func MergeIndex(base, ours, theirs Value) (merged Value, ok bool) {
	was, result, other := base.entriesByPath(), ours.entriesByPath(), theirs.entriesByPath()
	for _, path := range changedPaths(was, other) {
		if result[path] != was[path] && result[path] != other[path] {
			return Value{}, false
		}
		result[path] = other[path]
	}
	for _, path := range slices.Sorted(maps.Keys(result)) {
		merged.Data = append(merged.Data, result[path]...)
	}
	return merged, true
}

// indexUpdate is what git needs to turn one index into another.
type indexUpdate struct {
	removed, added, skipped strings.Builder
	blobs                   []string
}

func newIndexUpdate(e Edit) *indexUpdate {
	u, want := &indexUpdate{}, e.Want.entriesByPath()
	for _, path := range changedPaths(e.Now.entriesByPath(), want) {
		u.removed.WriteString("0 " + plumbing.ZeroHash.String() + "\t" + path)
		for entry := range strings.SplitAfterSeq(want[path], "\x00") {
			entry, skipped := strings.CutPrefix(entry, skipMark)
			if u.added.WriteString(entry); skipped {
				u.skipped.WriteString(path)
			}
			if fields := strings.SplitN(entry, " ", 3); len(fields) == 3 && fields[0] != strconv.FormatUint(uint64(filemode.Submodule), 8) {
				u.blobs = append(u.blobs, fields[1])
			}
		}
	}
	return u
}

func (w Writer) writeIndex(e Edit) error {
	u := newIndexUpdate(e)
	err := w.Git(u.removed.String()+u.added.String(), "update-index", "-z", "--index-info")
	if err == nil && u.skipped.Len() > 0 {
		err = w.Git(u.skipped.String(), "update-index", "--skip-worktree", "-z", "--stdin")
	}
	return err
}
