// Package walk visits a tree with several workers, in memory that depends on
// neither the size of the tree nor that of its largest directory. It follows
// no symbolic link, never shows the state directory, and knows which entries
// git would ignore. Visits come in no order; a Page restores one.
package walk

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/roots"
)

const (
	// maxWorkers bounds the threads and buffers of one walk on a large machine.
	maxWorkers = 12
	// batchSize is how many files of one directory a worker takes at a time.
	batchSize = 32
	// maxQueued is the number of waiting entries beyond which a worker does
	// the work that it finds, in place of queueing it.
	maxQueued = 4096
)

// Walker says what to do in a walk. Its functions are called concurrently.
type Walker struct {
	// Visit is called once for each entry below the top, after its parent. For
	// a directory it answers whether to go in; one that it declines is never
	// opened. The Entry is valid only during the call.
	Visit func(*Entry) (descend bool)

	// Unreadable, if set, learns of each directory that could not be listed.
	// One that was deleted during the walk is not reported.
	Unreadable func(roots.Path, error)

	// Hidden includes what the policy hides from clients.
	Hidden bool
}

// Walk visits what lies below the directory top. It returns a fault if top
// cannot be listed or if ctx ends first.
func (w Walker) Walk(ctx context.Context, top roots.Path) error {
	inherited := rulesAbove(top)
	handle, err := top.OpenDir()
	if err != nil {
		return roots.Explain("list", top.Abs, err)
	}
	r := &run{Walker: w, ctx: ctx}
	r.wake.L = &r.mu
	err = (&worker{run: r}).list(&directory{path: top, handle: handle, scope: inherited})

	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWorkers) - 1 {
		workers.Go((&worker{run: r}).work)
	}
	(&worker{run: r}).work()
	workers.Wait()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return roots.Explain("list", top.Abs, err)
}

// run is one walk. Its queue is a stack, which keeps the walk deep rather than
// wide, and so few directories open.
type run struct {
	Walker
	ctx context.Context

	mu     sync.Mutex
	wake   sync.Cond
	stack  []job
	queued int
	busy   int
}

// job is some entries of a directory, which stays open until it is done.
type job struct {
	in      *directory
	entries []dirent
}

func (r *run) offer(j job) bool {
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

// take waits for a job, and reports false when none is left or can come.
func (r *run) take(finishedOne bool) (job, bool) {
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
	for j, ok := w.take(false); ok; j, ok = w.take(true) {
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
		if w.Hidden && entry.Path.InState() || !w.Hidden && entry.Path.HiddenHere() {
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
	return w.list(&directory{path: e.Path, handle: handle, depth: e.Depth, scope: scope{e.in.rules, e.Ignored()}})
}

// list turns the entries of dir into jobs.
func (w *worker) list(dir *directory) error {
	dir.users.Store(1)
	defer dir.release()
	for first, more := true, true; more && w.ctx.Err() == nil; first = false {
		var entries []dirent
		var err error
		if entries, more, err = w.read(dir.handle); err != nil {
			return err
		}
		if first {
			dir.load(dir.handle, dir.path.Rel, func(name string) bool { return more || contains(entries, name) })
		}
		for len(entries) > 0 {
			n := 1
			for entries[0].kind != Directory && n < min(batchSize, len(entries)) && entries[n].kind != Directory {
				n++
			}
			dir.users.Add(1)
			if j := (job{dir, entries[:n]}); !w.offer(j) {
				w.do(j)
			}
			entries = entries[n:]
		}
	}
	return nil
}
