package workspace

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// useLockSuffix makes the name of the lock for reading a workspace. The lock for making it has the plain name.
const useLockSuffix = ".use"

// Lock waits until no other hostctl process holds the lock of this name, and takes it.
func (s Shared) Lock(ctx context.Context, name string, console Console) (unlock func(), err error) {
	const pause = 100 * time.Millisecond
	ctx, cancel := program.WithTimeout(ctx, s.Limits.Build, "the other hostctl")
	defer cancel()
	for waited := false; ; waited = true {
		unlock, err := s.tryLock(name)
		if err != nil {
			return nil, fault.New(fault.Denied, "hostctl cannot use its data directory: %w", err).Next("Set HOSTCTL_DATA_DIR to a folder that you can write to.")
		} else if unlock != nil {
			return unlock, nil
		}
		if !waited {
			console.Say("Waiting for another hostctl that is working on %s", strings.TrimSuffix(name, useLockSuffix))
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// LockForRun takes the lock that an agent's CLI holds while it works in a workspace. It does not wait.
func (s Shared) LockForRun(w Workspace) (unlock func(), err error) {
	if unlock, err = s.tryLock(w.Name + ".run"); unlock == nil && err == nil {
		err = fault.New(fault.Denied, "another `hostctl run` is working in %s", w.Name).Next("Wait for it, or give the repository and not a name, for a clone of its own.")
	}
	return unlock, err
}

// tryLock returns nil if another process has the lock. Unlocking removes the lock's file.
func (s Shared) tryLock(name string) (unlock func(), err error) {
	if err := os.MkdirAll(s.LockDir, 0o700); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(s.LockDir, name))
	if locked, err := file.TryLock(); !locked {
		return nil, err
	}
	// The last holder may have removed the file after we opened it, and a lock on that file excludes nobody.
	held, _ := file.Stat()
	if current, _ := os.Stat(file.Path()); !os.SameFile(held, current) {
		return nil, file.Unlock()
	}
	return func() {
		// A file that stays does no harm, and exiting would release the lock too.
		_ = os.Remove(file.Path())
		_ = file.Unlock()
		if runtime.GOOS == "windows" {
			_ = os.Remove(file.Path()) // Windows removes a file only when nobody has it open.
		}
	}, nil
}

// removeIdleLocks removes the lock files that a killed hostctl, or an older one, left behind.
func (s Shared) removeIdleLocks() {
	files, _ := os.ReadDir(s.LockDir) // No folder means no locks.
	for _, file := range files {
		if unlock, _ := s.tryLock(file.Name()); unlock != nil {
			unlock()
		}
	}
}

// IsCreating reports whether some hostctl is creating a workspace of this name.
func (s Shared) IsCreating(name string) bool {
	if CheckName(name) != nil {
		return false
	}
	file := flock.New(filepath.Join(s.LockDir, name), flock.SetFlag(os.O_RDONLY))
	defer file.Close()
	free, err := file.TryRLock()
	return err == nil && !free
}
