package clone

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// maxPack limits what one snapshot may write to the host's disk.
const maxPack = 2 << 30

// Work is a snapshot of a workspace that the host has received and checked. Its objects are in a
// temporary folder, which Close removes.
type Work struct {
	baseline *Baseline
	// repository is the baseline, with the temporary folder as the place for new objects.
	repository repository
	scratch    string
	snapshot   guest.Snapshot
	// known lists commits and trees that the baseline had before.
	known []string
}

// Receive takes a snapshot of the project at dir in a running workspace.
func (b *Baseline) Receive(ctx context.Context, from guest.Guest, dir string) (*Work, error) {
	request := guest.SnapshotRequest{Dir: dir, Since: b.record.Start.Head, WithHistory: b.origin != nil}
	var err error
	if request.Have, err = b.known(ctx); err != nil {
		return nil, err
	}
	w := &Work{baseline: b, known: request.Have}
	err = from.Snapshot(ctx, request, func(snapshot guest.Snapshot, pack io.Reader) error {
		w.snapshot = snapshot
		return w.unpack(ctx, pack)
	})
	if err == nil && b.record.Start.Tree == "" {
		err = w.setStart(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// known lists commits and trees that the workspace need not send. The list need not be complete.
func (b *Baseline) known(ctx context.Context) ([]string, error) {
	start := b.record.Start
	if b.origin == nil {
		return strings.Fields(start.Tree), nil
	}
	recent, err := b.repository.read(ctx, "rev-list", "--all", "--max-count=1000")
	if start.Head != "" {
		recent += " " + start.Head + " " + start.Head + "^{tree}"
	}
	return strings.Fields(recent + " " + start.Tree), err
}

// unpack stores a pack, and checks the form of each object and that none is missing.
func (w *Work) unpack(ctx context.Context, pack io.Reader) (err error) {
	b := w.baseline
	if b.origin == nil && b.record.Start.Tree == "" {
		const sha1Length = 40
		format := "sha1"
		if len(w.snapshot.Tree) > sha1Length {
			format = "sha256"
		}
		if err := b.repository.git.at(neutralDir()).run(ctx, "init", "--bare", "--template=", "--object-format="+format, b.repository.dir); err != nil {
			return err
		}
	}
	if w.scratch, err = os.MkdirTemp(b.repository.dir, "incoming"); err != nil {
		return err
	}
	objects := filepath.Join(w.scratch, "objects")
	if err := errors.Join(os.MkdirAll(filepath.Join(objects, "info"), 0o700), w.borrowObjects(baselineObjects)); err != nil {
		return err
	}
	w.repository = b.repository.withEnv("GIT_OBJECT_DIRECTORY=" + objects)

	wanted := []string{"rev-list", "--objects", "--quiet", w.snapshot.Tree + "^{tree}"}
	if b.origin != nil && w.snapshot.Head != "" {
		wanted = append(wanted, w.snapshot.Head+"^{commit}", "--not", "--all")
	}
	if err = w.repository.stream(ctx, pack, nil, "index-pack", "--stdin", "--strict", "--max-input-size="+strconv.FormatInt(maxPack, 10)); err == nil {
		err = w.repository.run(ctx, wanted...)
	}
	if err == nil {
		// A few small trees can nest into billions of paths, which a diff would hold in memory. This listing has a limit.
		_, err = w.repository.read(ctx, "ls-tree", "-r", "-t", w.snapshot.Tree)
	}
	if fault.CodeOf(err) == program.Failed {
		return fault.New(fault.Denied, "the workspace's git objects were refused: %w", fault.Cause(err)).
			Next("Remove the faulty commit or file there with `hostctl exec`. The work may be up to %d GiB.", maxPack>>30)
	}
	return err
}

// baselineObjects is the path from the temporary object folder to the baseline's own.
const baselineObjects = "../../objects"

// borrowObjects lets the temporary object folder read from others, which may be relative to it.
func (w *Work) borrowObjects(folders ...string) error {
	return os.WriteFile(filepath.Join(w.scratch, "objects", "info", "alternates"), []byte(strings.Join(folders, "\n")+"\n"), 0o600)
}

// setStart records the starting point. A folder that is used in place starts as it is now. A clone
// that an older hostctl made starts at the newest of its commits that its origin has.
func (w *Work) setStart(ctx context.Context) (err error) {
	b := w.baseline
	if b.origin == nil {
		b.record.Start, w.snapshot.Commits = w.state(), nil
		return w.keep(ctx, w.snapshot.Tree)
	}
	start := state{Head: w.snapshot.Head}
	if start.Head != "" {
		listed, err := w.repository.read(ctx, "rev-list", "--first-parent", "--parents", start.Head, "--not", "--branches")
		if err != nil {
			return err
		}
		// The last line is the oldest commit that the origin lacks, followed by its parents.
		if oldest := strings.Fields(listed[strings.LastIndex(listed, "\n")+1:]); len(oldest) > 0 {
			start.Head = append(oldest, "")[1]
		}
	}
	if start.Tree, err = b.repository.treeOf(ctx, start.Head); err != nil {
		return err
	}
	if i := slices.IndexFunc(w.snapshot.Commits, func(commit string) bool { return strings.HasPrefix(commit, start.Head+" ") }); i >= 0 {
		w.snapshot.Commits = w.snapshot.Commits[:i]
	}
	b.record.Start = start
	return b.save()
}

// keep copies a commit or a tree, and all that it refers to, into the baseline itself. It then saves the record.
func (w *Work) keep(ctx context.Context, object string) error {
	pack := filepath.Join(w.baseline.repository.dir, "objects", "pack", "pack")
	// What the baseline has is left out, but not what was only borrowed from the user's checkout.
	wanted := strings.Join(append([]string{object}, w.known...), "\n^") + "\n"
	if _, err := w.repository.readWithInput(ctx, wanted, "pack-objects", "--quiet", "--revs", "--non-empty", pack); err != nil {
		return err
	}
	return w.baseline.save()
}

func (w *Work) state() state { return state{Head: w.snapshot.Head, Tree: w.snapshot.Tree} }

// Close removes the snapshot's objects.
func (w *Work) Close() error { return os.RemoveAll(w.scratch) }
