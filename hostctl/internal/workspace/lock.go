package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// featuresLock is no workspace's name.
const featuresLock = "an image with features"

// lock makes creations that want one name take turns, across processes.
func (h *Host) lock(ctx context.Context, name string, console Console) (unlock func(), err error) {
	const pause = 100 * time.Millisecond
	file := flock.New(filepath.Join(h.LockDir, name))
	locked := false
	if err = os.MkdirAll(h.LockDir, 0o700); err == nil {
		locked, err = file.TryLock()
	}
	if err != nil {
		return nil, fault.New(fault.Denied, "hostctl cannot use its data directory: %w", err).Next("Set HOSTCTL_DATA_DIR to a folder that you can write to.")
	}
	if !locked {
		console.say("Waiting for another hostctl that is making %s", name)
		ctx, cancel := program.Within(ctx, h.Limits.Build, "the other hostctl")
		defer cancel()
		if _, err := file.TryLockContext(ctx, pause); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
	}
	return func() { _ = file.Unlock() }, nil // Exiting would release it too.
}

// BeingMade reports whether some hostctl is creating a workspace of this name.
func (h *Host) BeingMade(name string) bool {
	if checkName(name) != nil {
		return false
	}
	file := flock.New(filepath.Join(h.LockDir, name), flock.SetFlag(os.O_RDONLY))
	defer file.Close()
	free, err := file.TryRLock()
	return err == nil && !free
}
