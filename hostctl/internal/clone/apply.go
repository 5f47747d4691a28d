package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/internal/fault"
)

// Conflict means that work cannot be merged into the user's files.
const Conflict fault.Code = "CONFLICT"

// Apply merges the work, or the part of it under paths, into the files of a checkout, and returns
// the files that it changed. It leaves the index and the branches alone. On a conflict it changes nothing.
func (w *Work) Apply(ctx context.Context, to Checkout, paths []string) ([]File, error) {
	record := &w.baseline.record
	checkout, ours, err := w.readCheckout(ctx, to)
	if err != nil {
		return nil, err
	}
	base, err := w.mergeBase(ctx, ours)
	if err != nil {
		return nil, err
	}
	theirs, err := w.withWork(ctx, base, paths)
	if err != nil {
		return nil, err
	}
	merged, err := w.merge(ctx, base, ours, theirs)
	if err != nil {
		return nil, err
	}
	files, err := w.repository.changes(ctx, ours, merged)
	if err != nil {
		return nil, err
	}
	if blocked := ignoredInTheWay(to.Dir, files); len(blocked) > 0 {
		return nil, conflictIn(blocked)
	}
	// The work may bring a .gitattributes that selects a filter, or a script that a filter runs.
	if err := checkout.withoutFilters(ctx).run(ctx, "read-tree", "-m", "-u", ours, merged); err != nil {
		return nil, err
	}

	if record.Applied, err = w.withWork(ctx, cmp.Or(record.Applied, record.Start.Tree), paths); err != nil {
		return files, err
	}
	if record.Applied == w.snapshot.Tree {
		record.Taken = w.state()
	}
	return files, w.keep(ctx, record.Applied)
}

// readCheckout returns the tree of a checkout's files. The repository that it also returns is
// the checkout with a temporary index, which holds that tree.
func (w *Work) readCheckout(ctx context.Context, from Checkout) (checkout repository, tree string, err error) {
	located, err := from.repository.read(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects", "--git-path", "index")
	if err != nil {
		return checkout, "", err
	}
	objects, index, _ := strings.Cut(located, "\n")
	scratch, err := os.OpenRoot(w.scratch)
	if err != nil {
		return checkout, "", err
	}
	defer scratch.Close()
	// A repository in which nothing was ever added has no index.
	if err := copyFile(index, scratch, "checkout-index"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return checkout, "", err
	}
	if err := w.borrowObjects(baselineObjects, objects); err != nil {
		return checkout, "", err
	}
	checkout = from.repository.withConfig("core.safecrlf=false").
		withEnv("GIT_INDEX_FILE="+filepath.Join(w.scratch, "checkout-index"), "GIT_OBJECT_DIRECTORY="+filepath.Join(w.scratch, "objects"))
	// A file that cannot be added is missing from the tree, so ignoredInTheWay protects it.
	if err := checkout.run(ctx, "add", "--all", "--ignore-errors"); err != nil && !isExit(err, 1) {
		return checkout, "", err
	}
	tree, err = checkout.read(ctx, "write-tree")
	return checkout, tree, err
}

// mergeBase is the starting tree, with the changes that were applied earlier. A file that the user
// has since put back as it was does not count as applied, so it can be applied again.
func (w *Work) mergeBase(ctx context.Context, ours string) (string, error) {
	record := w.baseline.record
	if record.Applied == "" {
		return record.Start.Tree, nil
	}
	applied, err := w.repository.changes(ctx, record.Start.Tree, record.Applied)
	if err != nil {
		return "", err
	}
	own, err := w.repository.changes(ctx, record.Start.Tree, ours)
	if err != nil {
		return "", err
	}
	differs := map[string]bool{}
	for _, file := range own {
		differs[file.Path] = true
	}
	return w.edit(ctx, record.Start.Tree, slices.DeleteFunc(applied, func(file File) bool { return !differs[file.Path] }))
}

// withWork returns a tree in which whatever is under paths is as in the snapshot.
func (w *Work) withWork(ctx context.Context, tree string, paths []string) (string, error) {
	if len(paths) == 0 {
		return w.snapshot.Tree, nil
	}
	files, err := w.repository.changes(ctx, append([]string{tree, w.snapshot.Tree, "--"}, paths...)...)
	if err != nil {
		return "", err
	}
	return w.edit(ctx, tree, files)
}

// edit returns a tree with some changes made to it.
func (w *Work) edit(ctx context.Context, tree string, files []File) (string, error) {
	repository := w.repository.withEnv("GIT_INDEX_FILE=" + filepath.Join(w.scratch, "edit-index"))
	var entries strings.Builder
	for _, file := range files {
		fmt.Fprintf(&entries, "%s %s\t%s\x00", file.after.mode, file.after.hash, file.Path)
	}
	if err := repository.run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if _, err := repository.readWithInput(ctx, entries.String(), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return repository.read(ctx, "write-tree")
}

// merge merges three trees in the baseline, which has no attributes and so no merge drivers.
func (w *Work) merge(ctx context.Context, base, ours, theirs string) (string, error) {
	// Before git 2.45, merge-tree takes only commits.
	ancestor, err := w.repository.commit(ctx, Identity{}, "base", base, "")
	if err != nil {
		return "", err
	}
	args := []string{"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"}
	for _, tree := range []string{ours, theirs} {
		commit, err := w.repository.commit(ctx, Identity{}, "side", tree, ancestor)
		if err != nil {
			return "", err
		}
		args = append(args, commit)
	}
	const exitConflict, exitUsage = 1, 129
	output, err := w.repository.withConfig("merge.directoryRenames=true").read(ctx, args...)
	fields := splitNUL(output)
	switch {
	case isExit(err, exitConflict) && len(fields) > 0:
		return "", conflictIn(fields[1:])
	case isExit(err, exitUsage):
		return "", fault.New(fault.InvalidSetting, "merging into your files needs git 2.38 or later").Next("Update git, or take the work as a branch.")
	case err != nil:
		return "", err
	}
	return fields[0], nil
}

func conflictIn(paths []string) error {
	const most = 50
	names := strings.Trim(fmt.Sprintf("%q", paths[:min(len(paths), most)]), "[]")
	if len(paths) > most {
		names += fmt.Sprintf(" and %d more", len(paths)-most)
	}
	return fault.New(Conflict, "nothing was changed, because the work conflicts with your own in %s", names).
		Next("Take it as a branch and merge that, or name the other paths after --.")
}

// ignoredInTheWay returns the ignored files that the changes would replace. Git would overwrite them without a word.
func ignoredInTheWay(dir string, files []File) (blocked []string) {
	deleted := map[string]bool{}
	for _, file := range files {
		deleted[file.Path] = file.Status == Deleted
	}
	checkout := os.DirFS(dir)
	for _, file := range files {
		if file.Status != Added || file.after.mode == submoduleMode {
			continue
		}
		// The first element that is not a folder decides, since nothing can lie below it.
		name, isFolder := "", true
		for element := range strings.SplitSeq(file.Path, "/") {
			name = path.Join(name, element)
			info, err := os.Lstat(filepath.Join(dir, name))
			if isFolder = err == nil && info.IsDir(); !isFolder {
				if err == nil && !deleted[name] {
					blocked = append(blocked, name)
				}
				break
			}
		}
		if isFolder {
			_ = fs.WalkDir(checkout, name, func(inside string, entry fs.DirEntry, err error) error { // The function never fails.
				if err != nil || (!entry.IsDir() && !deleted[inside]) {
					blocked = append(blocked, inside)
				}
				return nil
			})
		}
	}
	return slices.Compact(blocked)
}
