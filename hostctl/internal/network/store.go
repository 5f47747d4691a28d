package network

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"bulkhead/internal/fault"
)

// Store is a folder on the host that holds the allowlist of each workspace that has one.
type Store struct{ Dir string }

// Allowlist is the policy and the record of one workspace. Several hostctl processes may use it at once.
type Allowlist struct {
	// Workspace is the workspace's name.
	Workspace string
	dir       string
}

// For returns the place for the allowlist of a workspace, which need not exist.
func (s Store) For(workspace, folder string) Allowlist {
	return Allowlist{Workspace: workspace, dir: filepath.Join(s.Dir, hash(workspace+"\x00"+folder))}
}

func hash(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// Policy is the file of the rules.
func (a Allowlist) Policy() File[Policy] { return File[Policy]{filepath.Join(a.dir, "policy.json")} }

// Record is the file that says what was allowed and denied.
func (a Allowlist) Record() File[Record] { return File[Record]{filepath.Join(a.dir, "record.json")} }

// Remove deletes the policy and the record.
func (a Allowlist) Remove() error { return os.RemoveAll(a.dir) }

// Project is what a folder said before a model first worked in it under an allowlist. It
// outlives the workspace, because the model's changes to the folder do too.
type Project struct {
	// Remote is the URL of its repository's origin, with no login.
	Remote string `json:"remote"`
	// Build is a digest of the files that say how its container is built.
	Build string `json:"build"`
}

// Project is the file for a folder.
func (s Store) Project(folder string) File[Project] {
	return File[Project]{filepath.Join(s.Dir, "projects", hash(folder)+".json")}
}

// File is a JSON file that is replaced whole, so reading it needs no lock.
type File[T Policy | Record | Project] struct{ Path string }

const formatVersion = 1

type versioned[T Policy | Record | Project] struct {
	Version int `json:"version"`
	Content T   `json:"content"`
}

// Exists is also true for a file that cannot be examined, so that a failure never lifts a restriction.
func (f File[T]) Exists() bool {
	_, err := os.Stat(f.Path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Load returns the content, which is empty if there is no file.
func (f File[T]) Load() (empty T, err error) {
	var saved versioned[T]
	text, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return empty, nil
	} else if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err == nil && saved.Version != formatVersion {
		err = fmt.Errorf("its format is version %d", saved.Version)
	}
	if err != nil {
		return empty, fault.New(fault.InvalidSetting, "%s cannot be read: %w", f.Path, err).
			Next("Use the hostctl that wrote it, or delete the workspace and make it again.")
	}
	return saved.Content, nil
}

// Create makes the file, with this content.
func (f File[T]) Create(content T) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	return f.save(content)
}

// Update changes the content under a lock. It fails once the file's folder has been removed.
func (f File[T]) Update(change func(*T)) error {
	lock := flock.New(f.Path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	content, err := f.Load()
	if err != nil {
		return err
	}
	change(&content)
	return f.save(content)
}

func (f File[T]) save(content T) error {
	text, err := json.Marshal(versioned[T]{formatVersion, content})
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(f.Path, text, 0o600)
}
