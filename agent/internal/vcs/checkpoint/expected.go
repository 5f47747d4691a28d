package checkpoint

import (
	"bytes"
	"context"
	"strconv"

	"bulkhead/agent/internal/fs/roots"
)

// Expected is a change to some files that another program is about to make. Unlike a Call it
// holds no lock meanwhile, since that program may be waiting for a person's permission.
type Expected struct {
	history *History
	paths   []roots.Path
	before  tree
	// contents are kept because no step refers to them yet, so a sweep may remove them.
	contents [][]byte
}

// Expect saves the files as they are now, and notes the folders that are missing above them.
func (h *History) Expect(files []roots.Path) *Expected {
	e := &Expected{history: h}
	for _, p := range files {
		for p.Rel != "." {
			if _, err := p.Parent().Lstat(); err == nil {
				break
			}
			p = p.Parent()
		}
		e.paths = append(e.paths, p)
	}
	_ = h.store.create() // If it fails, the files count as not covered.
	e.before = h.capture(e.paths, nil)
	for _, s := range e.before {
		var content bytes.Buffer
		if s.stored() && s.size <= h.options.MaxFileSize && h.objects.copyTo(&content, s.hash) == nil {
			e.contents = append(e.contents, content.Bytes())
		}
	}
	return e
}

// Record makes a step of what has changed since Expect. It returns the step's id, if there is one, and notices.
func (e *Expected) Record(ctx context.Context, tool string) (id string, notices []string) {
	h := e.history
	ctx, cancel := h.withMaxWait(ctx, errBusy)
	defer cancel()
	if err := h.lockTx(ctx); err != nil {
		return "", []string{cannotUndo(err)}
	}
	for _, content := range e.contents {
		if _, err := h.objects.put(bytes.NewReader(content), int64(len(content))); err != nil {
			h.unlockTx()
			return "", []string{cannotUndo(err)}
		}
	}
	call := &Call{history: h, tool: tool}
	call.begin(e.before)
	if call.After(e.paths); call.ID() != 0 {
		id = strconv.Itoa(call.ID())
	}
	return id, call.End()
}
