// Package walk visits a tree with several workers. Its memory depends on neither the size of
// the tree nor that of its largest directory. It follows no symbolic link, never shows the
// state directory, and knows which entries git would ignore. Entries are visited in no
// particular order, and a Page sorts the results.
package walk

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

const (
	// maxWorkers bounds the threads and buffers of one walk on a large machine.
	maxWorkers = 12
	// batchSize is how many files of one directory a worker takes at a time.
	batchSize = 32
	// Once maxQueued entries are waiting, a worker visits the entries that it finds and does
	// not queue them.
	maxQueued = 4096
)

// Walker says what to do in a walk. Its functions are called concurrently.
type Walker struct {
	// Visit is called once for each entry below the top, after its parent. For a directory it
	// returns whether to descend, and the directory is opened only if so. The Entry is valid
	// only during the call.
	Visit func(*Entry) (descend bool)

	// Unreadable, if set, is called for each directory that could not be listed. One that was
	// deleted during the walk is not reported.
	Unreadable func(roots.Path, error)

	// Only, if set, may confine the walk of a directory to some names, which saves listing it.
	Only func(dir roots.Path) (names []string, confined bool)

	// Hidden includes what the policy hides from clients.
	Hidden bool
}

// Walk visits what lies below the directory top. It returns a fault if top
// cannot be listed or if ctx ends first.
func (w Walker) Walk(ctx context.Context, top roots.Path) error {
	inherited := rulesAbove(top)
	handle, err := top.OpenDir()
	if err != nil {
		return roots.Explain("list", top.String(), err)
	}
	r := &run{Walker: w, ctx: ctx}
	r.wake.L = &r.mu
	err = (&worker{run: r}).list(&directory{path: top, handle: handle, ignoreScope: inherited})

	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWorkers) - 1 {
		workers.Go((&worker{run: r}).work)
	}
	(&worker{run: r}).work()
	workers.Wait()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return roots.Explain("list", top.String(), err)
}

// run is one walk. Its jobs are kept in a stack, so that the walk goes depth first and few
// directories are open at once.
type run struct {
	Walker
	ctx context.Context

	mu     sync.Mutex
	wake   sync.Cond
	stack  []job
	queued int
	busy   int
}

// job is a batch of entries of one directory, which stays open until the job is done.
type job struct {
	in      *directory
	entries []dirent
}

func (r *run) tryPush(j job) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queued >= maxQueued {
		return false
	}
	r.stack = append(r.stack, j)
	r.queued += len(j.entries)
	r.wake.Signal()
	return true
}

// pop waits for a job. It reports false when the stack is empty and no busy worker could add
// to it.
func (r *run) pop(finishedOne bool) (job, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if finishedOne {
		r.busy--
	}
	for len(r.stack) == 0 {
		if r.busy == 0 {
			r.wake.Broadcast()
			return job{}, false
		}
		r.wake.Wait()
	}
	last := len(r.stack) - 1
	j := r.stack[last]
	r.stack[last] = job{}
	r.stack = r.stack[:last]
	r.queued -= len(j.entries)
	r.busy++
	return j, true
}

type worker struct {
	*run
	buffer []byte
}

func (w *worker) work() {
	for j, ok := w.pop(false); ok; j, ok = w.pop(true) {
		w.do(j)
	}
}

func (w *worker) do(j job) {
	defer j.in.release()
	entry := Entry{in: j.in, Depth: j.in.depth + 1}
	for _, d := range j.entries {
		if w.ctx.Err() != nil {
			return
		}
		entry.Path, entry.Name, entry.Kind = j.in.path.Join(d.name), d.name, d.kind
		if w.Hidden && entry.Path.InState() || !w.Hidden && entry.Path.HiddenByOwnName() {
			continue
		}
		if !w.Visit(&entry) || d.kind != Directory {
			continue
		}
		if err := w.enter(&entry); err != nil && w.Unreadable != nil && !errors.Is(err, fs.ErrNotExist) {
			w.Unreadable(entry.Path, err)
		}
	}
}

func (w *worker) enter(e *Entry) error {
	if len(e.Path.Abs) >= unix.PathMax {
		return unix.ENAMETOOLONG
	}
	handle, err := e.in.handle.Sub(e.Name)
	if err != nil {
		return err
	}
	return w.list(&directory{path: e.Path, handle: handle, depth: e.Depth, ignoreScope: ignoreScope{e.in.rules, e.Ignored()}})
}

// list turns the entries of dir into jobs.
func (w *worker) list(dir *directory) error {
	dir.references.Store(1)
	defer dir.release()
	if w.Only != nil {
		if names, confined := w.Only(dir.path); confined {
			dir.load(dir.handle, dir.path.Rel, func(string) bool { return true })
			w.queue(dir, lookUp(dir.handle, names))
			return nil
		}
	}
	for first, more := true, true; more && w.ctx.Err() == nil; first = false {
		var entries []dirent
		var err error
		if entries, more, err = w.read(dir.handle); err != nil {
			return err
		}
		if first {
			dir.load(dir.handle, dir.path.Rel, func(name string) bool { return more || contains(entries, name) })
		}
		w.queue(dir, entries)
	}
	return nil
}

func (w *worker) queue(dir *directory, entries []dirent) {
	for len(entries) > 0 {
		n := 1
		for entries[0].kind != Directory && n < min(batchSize, len(entries)) && entries[n].kind != Directory {
			n++
		}
		dir.references.Add(1)
		if j := (job{dir, entries[:n]}); !w.tryPush(j) {
			w.do(j)
		}
		entries = entries[n:]
	}
}
