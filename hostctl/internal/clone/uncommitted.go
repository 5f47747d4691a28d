package clone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"bulkhead/internal/fault"
)

// uncommitted is what a user's checkout holds beyond its HEAD. Reading it writes nothing there.
type uncommitted struct {
	folder, head string
	// staged is a patch from HEAD to the index, and tracked is one from HEAD to the files. Patches
	// hold text as git stores it, so a checkout with CRLF gives the same result as one without.
	staged, tracked *os.File
	untracked       []string
}

// readUncommitted reads the checkout in folder, and keeps its patches in the folder scratch.
func (g Git) readUncommitted(ctx context.Context, folder, scratch string) (u uncommitted, err error) {
	// Git LFS would otherwise store a copy of each changed file in the checkout.
	checkout := g.at(folder).withConfig("lfs.storage=" + scratch)
	u.folder, u.head = folder, checkout.resolve(ctx, "HEAD")
	base := u.head
	if base == "" {
		if base, err = checkout.read(ctx, "hash-object", "-t", "tree", "--stdin"); err != nil {
			return u, err
		}
	}
	savePatch := func(options ...string) (*os.File, error) {
		patch, err := os.CreateTemp(scratch, "patch")
		if err != nil {
			return nil, err
		}
		args := append([]string{"diff-index", "--patch", "--binary", "--ignore-submodules=dirty"}, options...)
		return patch, checkout.stream(ctx, nil, patch, append(args, base, "--")...)
	}
	if u.staged, err = savePatch("--cached", "--diff-filter=ADMT", "--ita-invisible-in-index"); err != nil {
		return u, err
	}
	if u.tracked, err = savePatch(); err != nil {
		return u, err
	}
	listed, err := checkout.read(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	u.untracked = splitNUL(listed)
	return u, err
}

func (u uncommitted) close() {
	// The files were only read after git wrote them, and either may be nil.
	_, _ = u.staged.Close(), u.tracked.Close()
}

// copyTo makes the same changes in a new clone of the same commit, and returns the tree of all its
// files. What was staged is staged, and the rest is not.
func (u uncommitted) copyTo(ctx context.Context, clone repository, progress io.Writer) (tree string, err error) {
	headTree, err := clone.treeOf(ctx, u.head)
	if err != nil || (isEmpty(u.staged) && isEmpty(u.tracked) && len(u.untracked) == 0) {
		return headTree, err
	}
	fmt.Fprintln(progress, "Copying your uncommitted changes")
	clone = clone.withoutFilters(ctx).withConfig("core.safecrlf=false")
	if err := applyPatch(ctx, clone, u.tracked, "--index"); err != nil {
		return "", err
	}
	copied, err := u.copyUntracked(clone.dir, progress)
	if err != nil {
		return "", err
	}
	if _, err := clone.readWithInput(ctx, strings.Join(copied, "\x00"), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return "", err
	}
	if tree, err = clone.read(ctx, "write-tree"); err != nil {
		return "", err
	}
	if err := clone.run(ctx, "read-tree", "--reset", headTree); err != nil {
		return "", err
	}
	return tree, applyPatch(ctx, clone, u.staged, "--cached")
}

func isEmpty(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Size() == 0
}

func applyPatch(ctx context.Context, to repository, patch *os.File, where string) error {
	if isEmpty(patch) {
		return nil
	}
	return to.run(ctx, "apply", where, "--whitespace=nowarn", patch.Name())
}

// copyUntracked copies the untracked files and links into a folder, and returns their paths.
func (u uncommitted) copyUntracked(folder string, progress io.Writer) (copied []string, err error) {
	to, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	for _, path := range u.untracked {
		if strings.HasSuffix(path, "/") {
			fmt.Fprintf(progress, "The folder %q is a repository of its own, and was not copied.\n", path)
			continue
		}
		// A file may have gone since git listed it.
		if err := copyFile(filepath.Join(u.folder, path), to, filepath.FromSlash(path)); err == nil {
			copied = append(copied, path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fault.New(fault.Denied, "the untracked file %q could not be copied: %w", path, err).Next("Make it readable, or add it to .gitignore.")
		}
	}
	return copied, nil
}

// copyFile copies a file with its permissions and its time, or a link as a link.
func copyFile(from string, to *os.Root, name string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := to.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if target, err := os.Readlink(from); err == nil {
		return to.Symlink(target, name)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close(), to.Chtimes(name, info.ModTime(), info.ModTime()))
}
