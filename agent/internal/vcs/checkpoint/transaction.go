package checkpoint

import (
	"context"
	"errors"
	"iter"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
)

var errBusy = errors.New("another call or agent has held the checkpoints for too long")

func (h *History) withMaxWait(ctx context.Context, cause error) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, h.options.MaxWait, cause)
}

// lockTx takes txLock. If the last holder was killed in a transaction, it records that
// step first.
func (h *History) lockTx(ctx context.Context) error {
	if err := h.txLock.acquire(ctx); err != nil {
		return err
	}
	h.objects.git.Reload()
	if begun := h.txLock.read(); len(begun) > 0 {
		h.recoverStep(begun)
	}
	return nil
}

// lockTxUpToDate is lockTx for those who read the history. It first records the
// changes of any command that has ended without recording them.
func (h *History) lockTxUpToDate(ctx context.Context) error {
	lockTx := func() error {
		ctx, cancel := h.withMaxWait(ctx, errBusy)
		defer cancel()
		return h.lockTx(ctx)
	}
	if err := lockTx(); err != nil {
		return err
	}
	if markers, _ := h.markers(); !slices.ContainsFunc(markers, marker.overdue) {
		return nil
	}
	h.txLock.release()
	if err := h.await(ctx, func() scanResult { return h.refresh(ctx) }).err; err != nil {
		h.options.Log.Warn("an interrupted command was not recorded", "error", err)
	}
	return lockTx()
}

func (h *History) unlockTx() {
	h.txLock.release()
	h.sweepIfDue()
}

// transaction is a change to known paths, made with txLock held.
type transaction struct {
	*History
	step Step
	// commandRunning means that the index must follow this transaction, or the command's
	// next scan would record the same change again.
	commandRunning bool
}

// beginTransaction writes the paths' states before into the lock's file, for recovery
// after a kill. If a running command has changed those paths, that becomes a step of
// the command's first, so that each path's steps stay in order.
func (h *History) beginTransaction(step Step, pairs iter.Seq[change]) *transaction {
	t := &transaction{History: h, step: step}
	markers, err := h.markers()
	if t.commandRunning = len(markers) > 0; t.commandRunning {
		if err = h.index.catchUp(); err == nil {
			err = t.recordCommandChanges(markers, pairs)
		}
	}
	if err = errors.Join(err, h.txLock.write(func(file *os.File) error { return encodeStep(file, step, pairs) })); err != nil {
		// The step itself may still be recorded, and says so if it is not.
		h.options.Log.Warn("the start of a step was not recorded", "error", err)
	}
	return t
}

func (t *transaction) recordCommandChanges(markers []marker, pairs iter.Seq[change]) error {
	updates := t.updatesFor(pairs, func(c change) state { return c.before })
	if step, ok := t.stepOf(markers); ok {
		changes := slices.DeleteFunc(t.realChanges(slices.Clone(updates)), func(c change) bool { return c.before.same(c.after) })
		if _, err := t.record(step, changes); err != nil {
			return err
		}
	}
	return t.index.update(updates)
}

// updatesFor turns the states that a tool has read, before or after, into updates of the index. A
// directory that scans skip stays skipped, and its entries stay out of the index.
func (t *transaction) updatesFor(pairs iter.Seq[change], seen func(change) state) (updates []change) {
	for c := range pairs {
		was, now := t.index.get(c.path), seen(c)
		now.racy = now.racy || now.isDir() // The tool has not listed it, so the next scan must.
		if was.isSkippedDir() && now.isDir() {
			now.skipReason, now.hash = was.skipReason, was.hash
		}
		if !t.index.underSkippedDir(c.path) {
			updates = append(updates, change{c.path, was, now})
		}
	}
	return updates
}

// commit records the step, and returns its id, or 0 if nothing changed. It reuses the memory of pairs.
func (t *transaction) commit(pairs []change) (id int, changes []change, err error) {
	var updates []change
	if t.commandRunning {
		updates = t.updatesFor(slices.Values(pairs), func(c change) state { return c.after })
	}
	changes = changesAmong(pairs)
	id, err = t.record(t.step, changes)
	if err := t.index.update(updates); err != nil {
		t.options.Log.Warn("the checkpoints' index was not updated", "error", err)
	}
	return id, changes, errors.Join(err, t.txLock.clear())
}

// recoverStep finishes the transaction of a killed process, from what beginTransaction
// wrote. If that is incomplete, the process had not changed anything yet.
func (h *History) recoverStep(data []byte) {
	step, begun, err := decodeStep(data)
	if err != nil {
		_ = h.txLock.clear() // If this fails, it is ignored again next time.
		return
	}
	step.Doubt = Interrupted
	t, before := &transaction{History: h, step: step}, tree{}
	if markers, _ := h.markers(); len(markers) > 0 {
		t.commandRunning = h.index.catchUp() == nil
	}
	for _, c := range begun {
		before[c.path] = c.before
	}
	var paths []roots.Path
	parents := map[string]roots.Path{}
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if p, ok := h.locate(path); ok {
			paths, parents[p.Parent().Abs] = append(paths, p), p.Parent()
		}
	}
	for _, dir := range parents {
		removeTempFiles(dir)
	}
	after := tree{}
	if step.Exact {
		for _, p := range paths {
			after[p.Abs] = h.readPath(p, readOptions{limit: h.options.MaxBytes, was: before[p.Abs]})
		}
		h.rereadGit(before, after)
	} else {
		after = h.capture(paths, nil)
	}
	if _, _, err := t.commit(pair(before, after)); err != nil {
		h.options.Log.Warn("an interrupted step was not recorded", "error", err)
	}
}

// removeTempFiles deletes the temporary files that a killed writer left in a
// directory. One that cannot be deleted does no harm.
func removeTempFiles(p roots.Path) {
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
