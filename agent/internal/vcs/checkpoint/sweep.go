package checkpoint

import (
	"errors"
	"os"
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

// sweep merges old steps to stay within the limits, and then removes the objects that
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
	if err == nil {
		err = errors.Join(h.prunePacks(live), h.pruneMirrors())
	}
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
