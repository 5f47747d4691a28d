package checkpoint

import (
	"context"
	"slices"
	"sync"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
)

// maxQuick is the largest file that is first read with the ledger held.
const maxQuick = 1 << 20

// Call records one call of a tool that may change files. It costs nothing
// until the tool changes some or runs a command.
type Call struct {
	history *History
	tool    string

	// A tool makes one change at a time, and these last from Before to After.
	change *transaction
	known  *memo

	changes []change // that a file tool has made

	mu      sync.Mutex
	id      int // of the step so far
	notices []string
}

type callKey struct{}

// Begin returns the context in which to run a tool. Call End when it returns.
func (h *History) Begin(ctx context.Context, tool string) (context.Context, *Call) {
	call := &Call{history: h, tool: tool}
	return files.WithObserver(context.WithValue(ctx, callKey{}, call), call), call
}

func callIn(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return call
}

// End returns the notices for the tool's result.
func (c *Call) End() []string {
	c.notify(c.history.describeLimits(c.changes)...)
	c.notify(c.history.describeHooks(c.changes)...)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.notices
}

// ID is the latest checkpoint that the call has made, or 0.
func (c *Call) ID() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.id
}

// made notes a checkpoint, if there is a call.
func (c *Call) made(id int) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.id = max(c.id, id)
	}
}

func (c *Call) notify(notices ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, notice := range notices {
		if !slices.Contains(c.notices, notice) {
			c.notices = append(c.notices, notice)
		}
	}
}

// Before saves what a file tool is about to change, and holds the ledger until
// After, so that no scan takes the change for a command's.
func (c *Call) Before(paths []roots.Path) {
	h := c.history
	c.known = &memo{known: map[stamp]state{}}
	if slices.ContainsFunc(paths, slowToRead) && h.store.create() == nil {
		h.capture(paths, c.known) // Other calls need not wait for this reading.
	}
	ctx, cancel := h.patiently(context.Background(), errBusy)
	defer cancel()
	if err := h.enter(ctx); err != nil {
		c.notify(cannotUndo(err))
		return
	}
	c.change = h.transact(Step{ID: c.ID(), Tool: c.tool}, h.capture(paths, c.known))
}

func slowToRead(p roots.Path) bool {
	stat, err := p.Lstat()
	return err == nil && (stat.Size > maxQuick || (state{mode: stat.Mode}).isDir())
}

// After records what the file tool changed.
func (c *Call) After(paths []roots.Path) {
	if c.change == nil {
		return
	}
	defer c.history.leave()
	id, changes, err := c.change.commit(c.history.capture(paths, c.known))
	if err != nil {
		c.notify(cannotUndo(err))
	} else {
		c.changes = append(c.changes, changes...)
	}
	c.made(id)
	c.change, c.known = nil, nil
}
