package checkpoint

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// maxIdle is how long the history of roots that nobody works in is kept.
	maxIdle = 30 * 24 * time.Hour
	// sweepGrace is how long Close waits for a sweep. Without it, agents that
	// each make one call would never finish one.
	sweepGrace = 2 * time.Second
)

// sweepIfDue starts a sweep in the background once a sixteenth of the store may be
// garbage. A sweep takes time in proportion to the tree, so no single call waits for
// it.
func (h *History) sweepIfDue() {
	if !h.objects.gcCounter.due() || !h.sweeping.CompareAndSwap(false, true) {
		return
	}
	h.background(func() {
		err := h.sweep()
		if err != nil && h.sweepLife.Err() == nil {
			h.options.Log.Warn("old checkpoints were not removed", "error", err)
		}
		if h.sweeping.Store(false); err == nil {
			h.sweepIfDue() // Steps may have come since it let go of txLock.
		}
	})
}

// sweep drops the oldest steps beyond the size limit, and then the objects that
// nothing refers to. It holds both locks, so no new reference can appear meanwhile.
func (h *History) sweep() error {
	if err := h.scanLock.acquire(h.sweepLife); err != nil {
		return err
	}
	defer h.scanLock.release()
	if err := h.lockTx(h.sweepLife); err != nil {
		return err
	}
	defer h.txLock.release()
	return h.objects.gcCounter.sweep(h.collect)
}

func (h *History) collect() error {
	if err := h.index.catchUp(); err != nil {
		return err
	}
	live := make(map[plumbing.Hash]bool, h.index.entries.size)
	for _, e := range h.index.entries.all {
		live[e.hash] = true
	}
	if err := h.prune(live); err != nil {
		return err
	}
	repository := h.objects.repository()
	err := repository.ForEachObjectHash(func(hash plumbing.Hash) error {
		if live[hash] {
			return h.sweepLife.Err()
		}
		return repository.ObjectDelete(hash)
	})
	temps, _ := os.ReadDir(h.store.join(tempDir))
	for _, temp := range temps {
		_ = os.Remove(h.store.join(tempDir, temp.Name())) // It may just have been renamed.
	}
	for _, other := range stores(h.options.StateDir) {
		if other.dir != h.store.dir && time.Since(other.lastUsed()) > maxIdle {
			err = errors.Join(err, other.expire())
		}
	}
	return err
}

// prune keeps the newest step, and as many before it as fit beside the
// snapshot, and adds their objects to live.
func (h *History) prune(live map[plumbing.Hash]bool) error {
	ids, err := h.store.ids()
	if err != nil {
		return err
	}
	room := h.options.MaxBytes - sweepAtUnits*h.objects.gcCounter.unit // The rest is for the steps until the next sweep.
	for i, id := range slices.Backward(ids) {
		data, err := os.ReadFile(h.store.stepPath(id))
		if err != nil {
			return err
		}
		_, changes, _ := decodeStep(data) // A damaged step refers to no object.
		own := map[plumbing.Hash]bool{}
		room -= int64(len(data))
		for _, c := range changes {
			for _, s := range [...]state{c.before, c.after} {
				if s.stored() && !live[s.hash] && !own[s.hash] {
					own[s.hash] = true
					room -= h.objects.size(s.hash)
				}
			}
		}
		if room < 0 && id != newest(ids) {
			return h.drop(ids[:i+1])
		}
		for hash := range own {
			live[hash] = true
		}
	}
	return nil
}

// drop removes steps oldest first, so that a kill leaves no hole in the history.
func (h *History) drop(ids []int) error {
	for _, id := range ids {
		if err := os.Remove(h.store.stepPath(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
