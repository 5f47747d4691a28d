package checkpoint

import (
	"context"
	"slices"
	"sync"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
)

// maxReadUnderLock is the size above which a file is read before txLock is taken, so
// that other calls need not wait for it.
const maxReadUnderLock = 1 << 20

// Call records one call of a tool that may change files. It costs nothing
// until the tool changes some or runs a command.
type Call struct {
	history *History
	tool    string

	// These last from Before to After. A tool makes one change at a time.
	tx     *transaction
	before tree
	known  *stateCache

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

// noteStep remembers a step that the call made. It does nothing to a nil Call.
func (c *Call) noteStep(id int) {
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

// Before saves the files that a file tool is about to change. It holds txLock until
// After, so that no scan gives the change to a running command.
func (c *Call) Before(paths []roots.Path) {
	h := c.history
	c.known = &stateCache{known: map[stamp]state{}}
	if slices.ContainsFunc(paths, slowToRead) && h.store.create() == nil {
		h.capture(paths, c.known) // Other calls need not wait for this reading.
	}
	ctx, cancel := h.withMaxWait(context.Background(), errBusy)
	defer cancel()
	if err := h.lockTx(ctx); err != nil {
		c.notify(cannotUndo(err))
		return
	}
	c.begin(h.capture(paths, c.known))
}

// begin needs txLock, which After releases.
func (c *Call) begin(before tree) {
	c.before = before
	c.tx = c.history.beginTransaction(Step{ID: c.ID(), Tool: c.tool}, slices.Values(pair(before, nil)))
}

func slowToRead(p roots.Path) bool {
	stat, err := p.Lstat()
	return err == nil && (stat.Size > maxReadUnderLock || (state{mode: stat.Mode}).isDir())
}

// After records what the file tool changed.
func (c *Call) After(paths []roots.Path) {
	if c.tx == nil {
		return
	}
	defer c.history.unlockTx()
	id, changes, err := c.tx.commit(pair(c.before, c.history.capture(paths, c.known)))
	if err != nil {
		c.notify(cannotUndo(err))
	} else {
		c.changes = append(c.changes, changes...)
	}
	c.noteStep(id)
	c.tx, c.before, c.known = nil, nil, nil
}
