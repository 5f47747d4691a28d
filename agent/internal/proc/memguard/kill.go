package memguard

import (
	"syscall"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
)

// tidyGrace bounds the wait for a git that was asked to end. It needs about a
// millisecond, once it has a processor.
const tidyGrace = 250 * time.Millisecond

// kill does not wait for the command's owner to list the tree again: at 2 GB a
// second, each millisecond counts. Parents come first in a listing, so no shell
// sees its child die and goes on to its next line.
//
// Only git is asked instead, and returned. Killed, as when a hook runs away, it
// would leave a lock file that fails every later change to the repository.
func (g *Guard) kill(w *Watch, c policy.Command, memory resources.Memory, tmpfs string) (tidying []procfs.ID) {
	for _, p := range c.Processes {
		if p.Name != "git" {
			_ = g.signal(p.ID, syscall.SIGKILL) // End covers whatever this misses
		} else if g.signal(p.ID, syscall.SIGTERM) == nil {
			tidying = append(tidying, p.ID)
		}
	}
	if w.released = true; w.record.endedBy == "" {
		w.record.note(c, memory, true)
		w.record.endedBy, w.record.tmpfs = ByGuard, tmpfs
		g.emit(Ended, w.command.Name, w.record.biggest, memory)
	}
	return tidying
}

// awaitTidying gives up early if memory is still being taken, by a git that
// ignores the signal or by a process that the listing missed.
func (g *Guard) awaitTidying(tidying []procfs.ID) {
	if len(tidying) == 0 {
		return
	}
	deadline, least := g.age()+tidyGrace, g.Memory().Headroom()/2
	for len(tidying) > 0 && g.age() < deadline && g.Memory().Headroom() >= least {
		if p, err := g.proc.Reread(tidying[0]); err != nil || p.Ended() {
			tidying = tidying[1:]
		} else {
			g.sleep(time.Millisecond)
		}
	}
}
