package gitstate

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// filesOf names the files and folders that make up an item. They change together, so the
// item's value holds them all, as a JSON list.
func filesOf(item string) []string {
	if item == Settings {
		return []string{
			"config", "config.worktree", "hooks", "info/exclude", "info/attributes", "info/sparse-checkout",
			"shallow", "objects/info/alternates", "commondir", "gitdir", "locked",
		}
	}
	return []string{
		"MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD",
		"rebase-merge", "rebase-apply", "sequencer", "BISECT_START", "BISECT_LOG", "BISECT_TERMS", "BISECT_NAMES",
	}
}

// file is a regular file or a symbolic link.
type file struct {
	Name    string      `json:"name"`
	Mode    fs.FileMode `json:"mode"`
	Content []byte      `json:"content"`
}

func isSample(name string) bool { return strings.HasSuffix(name, ".sample") }

func (d Dir) readFiles(item string) Value {
	var files []file
	size := 0
	var add func(name string) error
	add = func(name string) error {
		info, err := d.Root.Lstat(name)
		if err != nil {
			return ignoreMissing(err)
		}
		if info.IsDir() {
			entries, err := fs.ReadDir(d.Root.FS(), name)
			for _, entry := range entries {
				if err == nil && !isSample(entry.Name()) {
					err = add(name + "/" + entry.Name())
				}
			}
			return ignoreMissing(err)
		}
		f := file{Name: name, Mode: info.Mode() & (fs.ModePerm | fs.ModeSymlink)}
		if f.Mode&fs.ModeSymlink != 0 {
			var target string
			target, err = d.Root.Readlink(name)
			f.Content = []byte(target)
		} else {
			f.Content, err = d.read(name)
		}
		if files, size = append(files, f), size+len(f.Content); size > maxFile {
			return fs.ErrInvalid
		}
		return err
	}
	for _, name := range filesOf(item) {
		if add(name) != nil {
			return Value{Unreadable: true}
		}
	}
	if len(files) == 0 {
		return Value{}
	}
	data, _ := json.Marshal(files) // These types always encode.
	return Value{Data: data}
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (v Value) files() (files []file) {
	_ = json.Unmarshal(v.Data, &files) // An absent item has none.
	return files
}

func (d Dir) writeFiles(e Edit) error {
	now, want := e.Now.files(), e.Want.files()
	for _, f := range now {
		if !slices.ContainsFunc(want, func(w file) bool { return w.Name == f.Name }) {
			if err := ignoreMissing(d.Root.Remove(f.Name)); err != nil {
				return err
			}
			// Git takes even an empty folder for a rebase in progress. One that is not empty stays.
			_ = d.Root.Remove(path.Dir(f.Name))
		}
	}
	for _, f := range want {
		if !slices.ContainsFunc(now, func(n file) bool { return n.Name == f.Name && n.Mode == f.Mode && slices.Equal(n.Content, f.Content) }) {
			if err := d.write(f); err != nil {
				return err
			}
		}
	}
	return nil
}

// write fails if git holds the file's lock.
func (d Dir) write(f file) error {
	lock := f.Name + ".lock"
	err := d.Root.MkdirAll(path.Dir(f.Name), 0o777)
	if err != nil {
		return err
	}
	if f.Mode&fs.ModeSymlink != 0 {
		if err := d.Root.Symlink(string(f.Content), lock); err != nil {
			return err
		}
	} else {
		out, openErr := d.Root.OpenFile(lock, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode)
		if openErr != nil {
			return openErr
		}
		_, err = out.Write(f.Content)
		err = errors.Join(err, out.Chmod(f.Mode), out.Close())
	}
	if err == nil {
		err = d.Root.Rename(lock, f.Name)
	}
	if err != nil {
		_ = d.Root.Remove(lock) // The first error is the one to report.
	}
	return err
}
