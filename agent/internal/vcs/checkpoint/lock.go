package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// lockRetry is how often a lock that another process holds is tried again. A
// blocking flock could not be cancelled.
const lockRetry = 500 * time.Microsecond

// lock excludes other goroutines and other processes alike. The kernel releases
// it when its holder dies.
type lock struct {
	store store
	file  *flock.Flock
	turn  chan struct{} // has an element while a goroutine holds the lock
}

func newLock(s store, name string) *lock {
	return &lock{store: s, file: flock.New(s.join(name)), turn: make(chan struct{}, 1)}
}

// acquire creates the store if it is missing, as it is at first and after a
// user has deleted it.
func (l *lock) acquire(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	_, err := os.Stat(l.store.join(rootsFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = l.store.create()
	}
	if err == nil {
		_, err = l.file.TryLockContext(ctx, lockRetry)
	}
	if err != nil {
		<-l.turn
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (l *lock) release() {
	_ = l.file.Unlock() // It cannot fail on a file that is open and locked.
	<-l.turn
}

// read returns what the last holder wrote in the lock's file.
func (l *lock) read() []byte {
	content, _ := os.ReadFile(l.file.Path()) // An unreadable file has nothing to recover.
	return content
}

// write fills the lock's file, which must be empty.
func (l *lock) write(fill func(*os.File) error) error { return writeInPlace(l.file.Path(), fill) }

func (l *lock) clear() error { return os.Truncate(l.file.Path(), 0) }
