package gitstate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// reflogMessage is what git's reflog says of a ref that was put back.
const reflogMessage = "bulkhead undo"

// errObjectsLost means that a wanted value names commits or files that are nowhere to be found.
var errObjectsLost = errors.New("git no longer has the objects that it needs, and they were too large to keep")

// Edit asks for an item to get another value.
type Edit struct {
	Item      string
	Now, Want Value
}

// Writer changes the items of a git directory.
type Writer struct {
	Dir
	// Git runs git in the directory.
	Git func(stdin string, args ...string) error
	// RecoverObjects puts back the objects that the repository has lost.
	RecoverObjects func() error
}

// Apply makes the edits, and returns the error of each item that failed. It makes a repository
// of an empty directory, and sets no ref to a commit whose history is incomplete.
func (w Writer) Apply(edits []Edit) (failed map[string]error) {
	failed = map[string]error{}
	try := func(picks func(Edit) bool, write func([]Edit) error) {
		picked := slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return failed[e.Item] != nil || !picks(e) })
		if len(picked) == 0 {
			return
		}
		if err := write(picked); err != nil {
			for _, e := range picked {
				failed[e.Item] = err
			}
		}
	}
	one := func(item string, write func(Edit) error) {
		try(func(e Edit) bool { return e.Item == item }, func(picked []Edit) error { return write(picked[0]) })
	}
	one(Settings, w.writeFiles)
	one(Head, w.create)
	try(func(e Edit) bool { return e.Item != Settings }, w.ensureObjects)
	// One transaction cannot both delete refs/heads/a and create refs/heads/a/b, or move both HEAD and its branch.
	try(func(e Edit) bool { return isRef(e.Item) && !e.Want.Exists() }, w.writeRefs)
	try(func(e Edit) bool { return isRef(e.Item) && e.Item != Head && e.Want.Exists() }, w.writeRefs)
	try(func(e Edit) bool { return e.Item == Head }, w.writeRefs)
	one(Stash, w.writeStash)
	one(Index, w.writeIndex)
	one(Operation, w.writeFiles)
	// Restored files have new times, and git merge --abort refuses a file whose time is not the index's.
	if w.Has(Index) {
		_ = w.Git("", "update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh") // The next git status does it too.
	}
	return failed
}

// create makes the least that git takes for a repository, if HEAD is missing.
func (w Writer) create(head Edit) error {
	if head.Now.Exists() {
		return nil
	}
	content := head.Want.ID.String()
	if head.Want.ID.IsZero() {
		content = "ref: " + string(head.Want.Data)
	}
	if CommonDir(w.Path) == w.Path {
		for _, dir := range []string{"objects/pack", "objects/info", "refs/heads", "refs/tags"} {
			if err := w.Root.MkdirAll(dir, 0o777); err != nil {
				return err
			}
		}
	}
	return w.write(file{Head, 0o644, []byte(content + "\n")})
}

// ensureObjects makes the same test as git fetch does before it moves a ref.
func (w Writer) ensureObjects(edits []Edit) error {
	var ids strings.Builder
	for _, e := range edits {
		for _, id := range e.objects() {
			ids.WriteString(id + "\n")
		}
	}
	check := func() error {
		return w.Git(ids.String(), "rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin", "--not", "--branches", "--tags")
	}
	if check() == nil {
		return nil
	}
	// A git that cannot run here at all says nothing about the objects.
	if err := w.Git("", "rev-parse", "--git-dir"); err != nil {
		return err
	}
	if err := w.RecoverObjects(); err != nil || check() != nil {
		return cmp.Or(err, errObjectsLost)
	}
	return nil
}

// objects returns the ids that the wanted value names.
func (e Edit) objects() (ids []string) {
	switch e.Item {
	case Index:
		return newIndexUpdate(e).blobs
	case Stash:
		// The first line is the newest entry. Each line of the log has an old id and then a new one.
		for line := range strings.Lines(string(e.Want.Data)) {
			if fields := strings.Fields(line); len(fields) > 0 {
				ids = append(ids, fields[min(1, len(fields)-1)])
			}
		}
	case Operation:
		for _, f := range e.Want.files() {
			if fields := strings.Fields(string(f.Content)); !slices.ContainsFunc(fields, func(s string) bool { return !plumbing.IsHash(s) }) {
				ids = append(ids, fields...)
			}
		}
	default:
		ids = []string{e.Want.ID.String()}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return !plumbing.IsHash(id) || plumbing.NewHash(id).IsZero() })
}

// writeRefs has git refuse a ref that has moved since it was read.
func (w Writer) writeRefs(edits []Edit) error {
	var script strings.Builder
	for _, e := range edits {
		if len(e.Want.Data) > 0 {
			if err := w.Git("", "symbolic-ref", "-m", reflogMessage, e.Item, string(e.Want.Data)); err != nil {
				return err
			}
			continue
		}
		old := e.Now.ID.String()
		if len(e.Now.Data) > 0 || e.Item == Head && !e.Now.Exists() {
			old = ""
		}
		fmt.Fprintf(&script, "update %s\x00%s\x00%s\x00", e.Item, e.Want.ID, old) // An id of zeros deletes the ref.
	}
	if script.Len() == 0 {
		return nil
	}
	return w.Git(script.String(), "update-ref", "-m", reflogMessage, "--no-deref", "-z", "--stdin")
}

func (w Writer) writeStash(e Edit) error {
	now, _, _ := strings.Cut(string(e.Now.Data), "\n")
	want, log, _ := strings.Cut(string(e.Want.Data), "\n")
	err := w.writeRefs([]Edit{{stashRef, Value{ID: plumbing.NewHash(now)}, Value{ID: plumbing.NewHash(want)}}})
	if err != nil || want == "" {
		return err
	}
	return w.write(file{stashLog, 0o644, []byte(log)})
}
