package checkpoint

import (
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/watch"
)

var errUnreliable = errors.New("the file system does not report every change")

// tracker learns from the kernel what has changed between two scans, so that a scan visits
// only that. It is guarded by scanLock, but a scan's goroutines may use it between begin and end.
type tracker struct {
	tops []roots.Path
	log  *slog.Logger
	// maxWatches is 0 if inotify is not to be used, or has been given up.
	maxWatches int
	writers    watch.Writers
	watcher    *watch.Watcher
	// fresh means that the watcher was opened for the present scan.
	fresh bool
	// full means that a watch was refused.
	full atomic.Bool

	mu sync.Mutex
	// next has the paths that the next scan must visit even if they have no event.
	next     scope
	excludes map[string]state // each repository's info/exclude, by the top of its working tree
	reliable map[uint64]bool  // by device
}

func newTracker(set *roots.Set, options Options) *tracker {
	maxWatches := min(options.MaxWatches, 2*maxEntries) // A watcher keeps a slot for each watch that it has ever had.
	return &tracker{tops: set.Tops(), log: options.Log, maxWatches: maxWatches, writers: watch.Writers{Tops: set.Dirs()}}
}

// begin adds what may have changed to a scan's scope. It reports false if there is no
// watcher, in which case the scan must find the changes itself.
func (t *tracker) begin(changed scope) (watching bool) {
	if t.fresh = t.watcher == nil; t.fresh && t.maxWatches > 0 {
		t.open()
	}
	// The writers come first, so that a file which is closed meanwhile has its event read.
	t.writers.Changes(func(abs string) {
		if changed.add(abs, reread); t.watcher != nil {
			for link := range t.watcher.Links(abs) {
				changed.add(link, reread)
			}
		}
	})
	if t.watcher != nil {
		t.readEvents(changed)
	}
	return t.watcher != nil
}

func (t *tracker) open() {
	var err error
	if t.watcher, err = watch.New(t.writers.Tops, t.maxWatches); err != nil {
		t.giveUp(err)
	}
	t.next, t.excludes = scope{}, map[string]state{}
	t.full.Store(false)
}

func (t *tracker) readEvents(changed scope) {
	err := t.watcher.Changes(func(abs string) {
		changed.add(abs, reread|relistAll)
		if name := path.Base(abs); name == ".gitignore" || name == ".git" {
			changed.add(path.Dir(abs), relistAll)
		}
	})
	if err != nil || t.fresh {
		changed.addEverything()
		t.reliable = map[uint64]bool{}
	}
	for worktree, was := range t.excludes {
		if !was.stillDescribes(excludeState(worktree, time.Now())) {
			changed.add(worktree, relistAll)
			delete(t.excludes, worktree)
		}
	}
	changed.addAll(t.next)
	t.next = scope{}
	for _, top := range t.tops {
		// The watches go by path, and a root that has been moved or replaced is no longer there.
		var stat unix.Stat_t
		held, err := top.Lstat()
		if err != nil || unix.Lstat(top.Abs, &stat) != nil || stat.Ino != held.Ino || !t.isReliable(top.Abs, stat.Dev) {
			t.giveUp(errUnreliable)
			return
		}
		t.add(top.Abs, true)
	}
}

func excludeState(worktree string, now time.Time) state {
	var stat unix.Stat_t
	_ = unix.Stat(worktree+"/.git/info/exclude", &stat) // A missing file has a state too.
	return stateOf(&stat, now)
}

// addRepository looks out for a change to a repository's own ignore rules. The scan may
// have read them already, so any change since it began counts.
func (t *tracker) addRepository(worktree string, scanBegan time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.excludes[worktree]; !known && t.watcher != nil {
		t.excludes[worktree] = excludeState(worktree, scanBegan)
	}
}

// add watches a path. The scan calls it before it looks at the path.
func (t *tracker) add(abs string, isDir bool) {
	if t.watcher == nil || t.full.Load() {
		return
	}
	switch err := t.watcher.Add(abs, isDir); {
	case errors.Is(err, watch.ErrFull):
		t.full.Store(true)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		t.revisit(abs, relistAll)
	}
}

// checkMount has every scan visit a path in full, if its mount has no reliable events.
func (t *tracker) checkMount(abs string, device uint64) {
	if t.watcher != nil && !t.isReliable(abs, device) {
		t.revisit(abs, relistAll)
	}
}

func (t *tracker) isReliable(abs string, device uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	reliable, tried := t.reliable[device]
	if !tried {
		reliable = watch.Reliable(abs)
		t.reliable[device] = reliable
	}
	return reliable
}

// revisit has the next scan visit a path whose state can change without an event.
func (t *tracker) revisit(abs string, how extent) {
	if t.watcher != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.next.add(abs, how)
	}
}

// end follows a scan. One that failed has used up events without recording them, so the
// next starts afresh. So does one that ran out of watches, since those of files that have
// left the tree count until then.
func (t *tracker) end(scanErr error) {
	switch {
	case t.full.Load() && t.fresh && t.watcher != nil:
		t.giveUp(watch.ErrFull)
	case t.full.Load() || scanErr != nil:
		t.close()
	}
}

func (t *tracker) giveUp(why error) {
	t.log.Info("checkpoints will scan the whole workspace around each command", "reason", why)
	t.maxWatches = 0
	t.close()
}

func (t *tracker) close() {
	if t.watcher != nil {
		t.watcher.Close()
		t.watcher = nil
	}
}
