package cli

import (
	"cmp"
	"sync"

	"bulkhead/agent/internal/observe/audit"
	"bulkhead/internal/mcpserver"
)

// maxCallers is how many callers are remembered. Beyond that, they all count as new again.
const maxCallers = 4096

// callerSet remembers who has called.
type callerSet struct {
	mu   sync.Mutex
	seen map[mcpserver.Caller]bool
}

// markFirstCall marks the point at which a client began. The client's other calls wait for
// it, so that none of their steps comes before the mark.
func (a *agent) markFirstCall(caller mcpserver.Caller) {
	if a.history == nil || a.settings.ReadOnly || caller.Transport == audit.DashboardTransport {
		return
	}
	caller.Client = caller.Client[:min(len(caller.Client), 100)]
	a.callers.mu.Lock()
	defer a.callers.mu.Unlock()
	if a.callers.seen[caller] {
		return
	}
	if a.callers.seen == nil || len(a.callers.seen) >= maxCallers {
		a.callers.seen = map[mcpserver.Caller]bool{}
	}
	a.callers.seen[caller] = true
	if err := a.history.MarkClient(cmp.Or(caller.Client, caller.Transport)); err != nil {
		a.log.Warn("a client's first call was not marked", "error", err)
	}
}
