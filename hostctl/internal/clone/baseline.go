package clone

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"bulkhead/internal/fault"
)

// Baseline is the host's record of where a workspace's work began. It is a bare repository that no
// container can reach, and the only place where git on the host reads that work.
type Baseline struct {
	repository repository
	// origin is nil for a folder that is used in place. Only its files are recorded, not its history.
	origin *Origin
	record record
}

const (
	recordName    = "baseline.json"
	recordVersion = 1
)

// record is the file in a baseline that names its objects.
type record struct {
	Version int `json:"version"`
	// Start has an empty Tree while the starting point is not known yet.
	Start state `json:"start"`
	// Taken is the state that the user last took in full.
	Taken state `json:"taken,omitzero"`
	// Tip is the commit that was last taken as a branch.
	Tip string `json:"tip,omitempty"`
	// Applied is Start's tree with the changes that have been merged into the user's files.
	Applied string `json:"applied,omitempty"`
}

// state is a project at one time: the commit that was checked out, if any, and the tree of all its files.
type state struct {
	Head string `json:"head,omitempty"`
	Tree string `json:"tree,omitempty"`
}

// baselineDir is NAME.git beside a clone. A folder of the user's gets a name that no clone can have.
func (s Store) baselineDir(folder string) string {
	if filepath.Dir(folder) == s.Dir {
		return folder + ".git"
	}
	return filepath.Join(s.Dir, fmt.Sprintf("%.12x.in-place.git", sha256.Sum256([]byte(folder))))
}

func (s Store) baselineAt(dir string, origin *Origin) *Baseline {
	return &Baseline{repository: s.Git.at(dir).withEnv("GIT_DIR=" + dir), origin: origin, record: record{Version: recordVersion}}
}

// Baseline returns the baseline of a workspace's folder, or nil if it has none.
func (s Store) Baseline(folder string) (*Baseline, error) {
	b := s.baselineAt(s.baselineDir(folder), s.OriginOf(folder))
	if err := b.load(); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return b, nil
}

// NewBaseline replaces a folder's baseline with one whose starting point is not known yet. A clone's
// baseline gets the history of its origin. The first snapshot that is received sets the starting point.
func (s Store) NewBaseline(ctx context.Context, folder string) (*Baseline, error) {
	b := s.baselineAt(s.baselineDir(folder), s.OriginOf(folder))
	if err := errors.Join(s.RemoveBaseline(folder), os.MkdirAll(s.Dir, 0o700)); err != nil || b.origin == nil {
		return b, err
	}
	return b, s.Git.at(s.Dir).run(ctx, "clone", "--bare", "--template=", "--", b.origin.URL, b.repository.dir)
}

// recordStart makes the baseline of a clone that no container has had yet. Its objects are copied,
// because the container could change a file that the two shared.
func (s Store) recordStart(ctx context.Context, folder string, start state) error {
	b := s.baselineAt(s.baselineDir(folder), nil)
	b.record.Start = start
	if err := s.RemoveBaseline(folder); err != nil {
		return err
	}
	// From a shallow clone, git copies only what a ref leads to.
	if err := s.Git.at(folder).run(ctx, "update-ref", "refs/bulkhead/start", start.Tree); err != nil {
		return err
	}
	if err := s.Git.at(s.Dir).run(ctx, "clone", "--mirror", "--no-hardlinks", "--template=", "--", folder, b.repository.dir); err != nil {
		return err
	}
	return b.save()
}

// RemoveBaseline removes a folder's baseline, if it has one.
func (s Store) RemoveBaseline(folder string) error { return os.RemoveAll(s.baselineDir(folder)) }

func (b *Baseline) load() error {
	path := filepath.Join(b.repository.dir, recordName)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if b.record = (record{}); json.Unmarshal(text, &b.record) != nil || b.record.Version != recordVersion {
		return fault.New(fault.InvalidSetting, "%s is damaged, or is from a newer hostctl", path).
			Next("Use the hostctl that made the workspace, or the Fetch line of `hostctl status`.")
	}
	return nil
}

func (b *Baseline) save() error {
	return writeJSON(filepath.Join(b.repository.dir, recordName), b.record)
}

// writeJSON replaces a file in one step, so that a reader never sees a part of it.
func writeJSON[T any](path string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, text, 0o600)
}
