package checkpoint

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
)

var errBusy = errors.New("another call or agent has held the checkpoints for too long")

func (h *History) patiently(ctx context.Context, cause error) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, h.options.Patience, cause)
}

// enter takes the ledger, and records the step of a holder that was killed.
func (h *History) enter(ctx context.Context) error {
	if err := h.ledger.acquire(ctx); err != nil {
		return err
	}
	if begun, _ := io.ReadAll(h.ledger.file); len(begun) > 0 {
		h.recoverStep(begun)
	}
	return nil
}

// enterSettled is enter for a reader of the history, who must also see the
// commands that have ended and not been recorded.
func (h *History) enterSettled(ctx context.Context) error {
	enter := func() error {
		ctx, cancel := h.patiently(ctx, errBusy)
		defer cancel()
		return h.enter(ctx)
	}
	if err := enter(); err != nil {
		return err
	}
	if markers, _ := h.markers(); !slices.ContainsFunc(markers, marker.overdue) {
		return nil
	}
	h.ledger.release()
	if err := h.await(ctx, func() outcome { return h.refresh(ctx) }).err; err != nil {
		h.options.Log.Warn("an interrupted command was not recorded", "error", err)
	}
	return enter()
}

func (h *History) leave() {
	h.ledger.release()
	h.sweepIfDue()
}

// transaction is a change to known paths, made with the ledger held.
type transaction struct {
	*History
	step   Step
	before tree
	// watched says that a command is running, so the index must be kept true.
	watched bool
}

// transact begins a transaction. What a running command has done to the paths
// becomes a step of that command's first, which keeps each path's steps in order.
func (h *History) transact(step Step, before tree) *transaction {
	t := &transaction{History: h, step: step, before: before}
	markers, err := h.markers()
	if t.watched = len(markers) > 0; t.watched {
		if err = h.index.catchUp(); err == nil {
			err = t.cut(markers)
		}
	}
	begun := make([]change, 0, len(before))
	for path, s := range before {
		begun = append(begun, change{path: path, before: s})
	}
	_, writeErr := h.ledger.file.WriteAt(encodeStep(step, begun), 0)
	if err = errors.Join(err, writeErr); err != nil {
		// The step itself may still be recorded, and says so if it is not.
		h.options.Log.Warn("the start of a step was not recorded", "error", err)
	}
	return t
}

func (t *transaction) cut(markers []marker) error {
	updates := t.updatesFor(t.before)
	if step, ok := t.stepOf(markers); ok {
		changes := slices.DeleteFunc(t.witnessed(updates, t.before), func(c change) bool { return c.before.same(c.after) })
		if _, err := t.record(step, changes); err != nil {
			return err
		}
	}
	return t.index.update(updates)
}

// updatesFor leaves closed what a scan has closed, though a tool has seen into it.
func (t *transaction) updatesFor(seen tree) (updates []change) {
	for path, now := range seen {
		was := t.index.get(path)
		now.racy = now.racy || now.isDir() // Only a scan vouches for a directory's names.
		if was.closed() && now.isDir() {
			now.gap, now.hash = was.gap, was.hash
		}
		if !t.index.underClosed(path) {
			updates = append(updates, change{path, was, now})
		}
	}
	return updates
}

// commit records the step, and returns its id, or 0 if nothing changed.
func (t *transaction) commit(after tree) (id int, changes []change, err error) {
	changes = changesBetween(t.before, after)
	id, err = t.record(t.step, changes)
	if t.watched {
		for path := range t.before {
			if _, still := after[path]; !still {
				after[path] = state{}
			}
		}
		if err := t.index.update(t.updatesFor(after)); err != nil {
			t.options.Log.Warn("the checkpoints' index was not updated", "error", err)
		}
	}
	return id, changes, errors.Join(err, t.ledger.file.Truncate(0))
}

// recoverStep ends a transaction from what its process wrote on beginning it.
// If that is not whole, the process had yet to change anything.
func (h *History) recoverStep(data []byte) {
	step, begun, err := decodeStep(data)
	if err != nil {
		_ = h.ledger.file.Truncate(0) // Failing that, it is ignored again.
		return
	}
	step.Doubt = Interrupted
	t := &transaction{History: h, step: step, before: tree{}}
	if markers, _ := h.markers(); len(markers) > 0 {
		t.watched = h.index.catchUp() == nil
	}
	for _, c := range begun {
		t.before[c.path] = c.before
	}
	var paths []roots.Path
	parents := map[string]roots.Path{}
	for _, path := range slices.Sorted(maps.Keys(t.before)) {
		if p, ok := h.locate(path); ok {
			paths, parents[p.Parent().Abs] = append(paths, p), p.Parent()
		}
	}
	for _, dir := range parents {
		removeDrafts(dir)
	}
	after := tree{}
	if step.Exact {
		for _, p := range paths {
			after[p.Abs] = h.look(p, sight{limit: h.options.MaxBytes, was: t.before[p.Abs]})
		}
	} else {
		after = h.capture(paths, nil)
	}
	if _, _, err := t.commit(after); err != nil {
		h.options.Log.Warn("an interrupted step was not recorded", "error", err)
	}
}

// removeDrafts deletes the files that a killed writer had yet to rename. One
// that stays is only litter.
func removeDrafts(p roots.Path) {
	dir, err := p.OpenDir()
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Names(0)
	for _, name := range names {
		if files.IsTemporary(name) {
			_ = unix.Unlinkat(dir.FD(), name, 0)
		}
	}
}
