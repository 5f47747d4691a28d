package daemon

import (
	"log/slog"
	"os"
	"syscall"
	"time"

	"bulkhead/agent/internal/proc/procfs"
)

// killOrphans kills the commands that a dead worker left running, because no new worker would
// guard or list them. The supervisor is a subreaper, so they have become its children.
func killOrphans(log *slog.Logger) {
	self, err := procfs.System.Read(os.Getpid())
	if err != nil {
		log.Warn("cannot look for the agent's commands", "error", err)
		return
	}
	for deadline := time.Now().Add(stopGrace / 2); time.Now().Before(deadline); {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if err == syscall.ECHILD {
			return
		}
		if pid > 0 {
			continue
		}
		tree := procfs.System.Tree()
		for _, orphan := range tree.Subtrees(tree.Children(self)...) {
			_ = procfs.Signal(orphan.ID, syscall.SIGKILL) // It may have just ended.
		}
		time.Sleep(5 * time.Millisecond)
	}
	log.Warn("some of the agent's commands could not be ended")
}
