package files

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"bulkhead/agent/internal/fs/edit"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// Written is the outcome of a write.
type Written struct {
	Path    roots.Path
	Created bool
	// Size is that of the whole file.
	Size int
}

// Write makes the file hold exactly content, and makes its parents.
func (w *Workspace) Write(ctx context.Context, name, content string) (Written, error) {
	return w.write(ctx, name, content, false)
}

// Append adds content to the file, in its encoding and with its line endings. It creates a
// file that is missing.
func (w *Workspace) Append(ctx context.Context, name, content string) (Written, error) {
	return w.write(ctx, name, content, true)
}

func (w *Workspace) write(ctx context.Context, name, content string, appending bool) (Written, error) {
	if strings.HasSuffix(name, "/") {
		return Written{}, fault.New(roots.WrongType, "%s ends in a slash, so it names a directory", name).
			Next("Add the file's name, or use %s.", MakeDirectory)
	}
	p, err := w.file(name, roots.Path.CheckWrite)
	if err != nil {
		return Written{}, err
	}
	if !appending && p.Respelled && p.Name() != path.Base(name) {
		return Written{}, refuseLookalike(roots.Exists, name, p)
	}
	if err := w.checkSize(p, int64(len(content))); err != nil {
		return Written{}, err
	}
	if appending {
		defer w.lockIfLarge(p)()
	}
	r, created := replacement{path: p, content: content}, false
	err = w.Change(ctx, []roots.Path{p}, func() error {
		err := checkWritable(p)
		if created = errors.Is(err, fs.ErrNotExist); created {
			return nil
		} else if err != nil {
			return err
		} else if !appending {
			return checkReplacementCharacters(p, content)
		}
		var old string
		if old, r.readFrom, err = w.load(p); err != nil {
			return err
		}
		r.content, err = edit.Append(old, content, w.options.MaxFileSize)
		return err
	}, func() error { return w.replace(r) })
	return Written{Path: p, Created: created, Size: len(r.content)}, err
}

// checkReplacementCharacters refuses content that has U+FFFD if p has bytes that
// a read shows as U+FFFD. Such content was most likely copied from that read,
// and writing it would lose those bytes.
func checkReplacementCharacters(p roots.Path, content string) error {
	if !strings.Contains(content, "\uFFFD") {
		return nil
	}
	file, _, err := p.Open()
	if err != nil {
		return nil // The content cannot have come from a file that cannot be read.
	}
	defer file.Close()
	old := bufio.NewReader(file)
	head, _ := old.Peek(2)
	if enc, _ := text.Sniff(head); enc.Wide() {
		return nil
	}
	if _, err = io.Copy(io.Discard, transform.NewReader(old, encoding.UTF8Validator)); errors.Is(err, encoding.ErrInvalidUTF8) {
		return fault.New(edit.NotText, "%s has bytes that are not UTF-8, and the content has the U+FFFD that a read shows for them, so the write would lose them", p).
			Next("Nothing was changed. Use %s, which keeps them, or put the real characters in place of each U+FFFD.", EditFile)
	}
	return roots.Explain("read", p.String(), err)
}

// Edited is the outcome of edits to a file.
type Edited struct {
	Path roots.Path
	edit.Result
}

// Edit makes all the edits or none. With dryRun it makes every check and
// writes nothing.
func (w *Workspace) Edit(ctx context.Context, name string, edits []edit.Edit, dryRun bool) (Edited, error) {
	p, err := w.file(name, roots.Path.CheckWrite)
	if err != nil {
		return Edited{}, err
	}
	defer w.lockIfLarge(p)()
	edited := Edited{Path: p}
	var readFrom *unix.Stat_t
	prepare := func() (err error) {
		var old string
		if old, readFrom, err = w.load(p); err != nil {
			return err
		}
		if err := checkWritable(p); err != nil {
			return err
		}
		edited.Result, err = edit.Apply(old, edits, w.options.MaxFileSize)
		return err
	}
	if dryRun {
		err = prepare()
		return edited, err
	}
	err = w.Change(ctx, []roots.Path{p}, prepare, func() error {
		if !edited.Changed() {
			return nil
		}
		return w.replace(replacement{path: p, content: edited.Content, readFrom: readFrom})
	})
	return edited, err
}

// lockIfLarge lets one call at a time load a large file, so that parallel edits cannot use up
// the container's memory. It must be called before the path is locked.
func (w *Workspace) lockIfLarge(p roots.Path) (done func()) {
	const large = 512 << 10
	var stat unix.Stat_t
	if unix.Lstat(p.Abs, &stat) != nil || stat.Size < large {
		return func() {}
	}
	w.large.Lock()
	return w.large.Unlock
}

// checkWritable checks the file's own permissions, which a rename would ignore.
func checkWritable(p roots.Path) error {
	stat, err := p.Lstat()
	if err == nil {
		err = roots.CheckRegular(&stat)
	}
	if err == nil {
		err = unix.Access(p.Abs, unix.W_OK)
	}
	return roots.Explain("write", p.String(), err)
}

// load reads a whole file that is within the size limit.
func (w *Workspace) load(p roots.Path) (string, *unix.Stat_t, error) {
	file, stat, err := p.Open()
	if err != nil {
		return "", nil, roots.Explain("read", p.String(), err)
	}
	defer file.Close()
	if err := w.checkSize(p, stat.Size); err != nil {
		return "", nil, err
	}
	var content strings.Builder
	content.Grow(int(stat.Size))
	_, err = io.Copy(&content, io.LimitReader(file, stat.Size))
	return content.String(), &stat, roots.Explain("read", p.String(), err)
}
