package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// lock excludes this process's goroutines and other processes alike. The
// kernel releases it when its holder dies.
type lock struct {
	store store
	path  string
	turn  chan struct{}
	file  *os.File // while it is held
}

func newLock(s store, name string) *lock {
	return &lock{store: s, path: s.join(name), turn: make(chan struct{}, 1)}
}

// acquire creates the store if it is missing, as it is at first and after a
// user has deleted it.
func (l *lock) acquire(ctx context.Context) (err error) {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	l.file, err = os.OpenFile(l.path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if err = l.store.create(); err == nil {
			l.file, err = os.OpenFile(l.path, os.O_RDWR|os.O_CREATE, 0o600)
		}
	}
	if err != nil {
		<-l.turn
		return err
	}
	// It polls, because a waiting flock cannot be cancelled.
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		if err = tryLock(l.file); errors.Is(err, unix.EWOULDBLOCK) {
			time.Sleep(pause)
			if err = context.Cause(ctx); err == nil {
				continue
			}
		}
		if err != nil {
			l.release()
		}
		return err
	}
}

func (l *lock) release() {
	unlock(l.file)
	<-l.turn
}

func tryLock(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// unlock does not leave it to Close, since a child that is being started holds
// a copy of the descriptor.
func unlock(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	_ = file.Close()
}
