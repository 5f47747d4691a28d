package files

import (
	"context"
	"errors"
	"hash/crc32"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

// locks serialises the changes of this process. A pathLock takes all its paths at once, so two
// of them cannot deadlock.
type locks struct {
	mu   sync.Mutex
	held []*pathLock
}

type pathLock struct {
	paths []roots.Path
	// linked identifies those of the files that have hard links.
	linked   []fileID
	released chan struct{}
}

type fileID struct{ device, inode uint64 }

func idOf(stat *unix.Stat_t) fileID { return fileID{stat.Dev, stat.Ino} }

func (c *pathLock) conflicts(other *pathLock) bool {
	return slices.ContainsFunc(c.linked, func(id fileID) bool { return slices.Contains(other.linked, id) }) ||
		slices.ContainsFunc(c.paths, func(p roots.Path) bool {
			return slices.ContainsFunc(other.paths, func(q roots.Path) bool { return p.Contains(q) || q.Contains(p) })
		})
}

func (w *Workspace) lock(ctx context.Context, paths []roots.Path) (unlock func(), err error) {
	c := &pathLock{paths: paths, released: make(chan struct{})}
	for _, p := range paths {
		var stat unix.Stat_t
		if unix.Lstat(p.Abs, &stat) == nil && roots.CheckRegular(&stat) == nil && stat.Nlink > 1 {
			c.linked = append(c.linked, idOf(&stat))
		}
	}
	if err := w.locks.acquire(ctx, c); err != nil {
		return nil, err
	}
	// If the lock file cannot be opened, go on without it. An edit still notices a change by
	// another agent.
	shared, openErr := unix.Open(filepath.Join(w.options.StateDir, "files.lock"), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if openErr != nil {
		return func() { w.locks.release(c) }, nil //nolint:nilerr // See above.
	}
	unlock = func() {
		// Closing is not enough while a child that is being started holds a copy.
		_ = unix.FcntlFlock(uintptr(shared), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
		_ = unix.Close(shared)
		w.locks.release(c)
	}
	if err := lockAcrossAgents(ctx, shared, paths); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (l *locks) acquire(ctx context.Context, c *pathLock) error {
	for ctx.Err() == nil {
		l.mu.Lock()
		i := slices.IndexFunc(l.held, c.conflicts)
		if i < 0 {
			l.held = append(l.held, c)
			l.mu.Unlock()
			return nil
		}
		blocker := l.held[i]
		l.mu.Unlock()
		select {
		case <-blocker.released:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *locks) release(c *pathLock) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = slices.DeleteFunc(l.held, func(held *pathLock) bool { return held == c })
	close(c.released)
}

// lockAcrossAgents keeps out the other agents that use this state directory, by locking one
// byte of a file for each path. gofrs/flock can only lock a whole file. Agents take the bytes
// in the same order, so they cannot deadlock. They poll because a blocking fcntl cannot be
// cancelled.
func lockAcrossAgents(ctx context.Context, fd int, paths []roots.Path) error {
	offsets := make([]int64, len(paths))
	for i, p := range paths {
		offsets[i] = int64(crc32.ChecksumIEEE([]byte(p.Abs)))
	}
	slices.Sort(offsets)
	for _, offset := range offsets {
		region := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
		for errors.Is(unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &region), unix.EAGAIN) {
			select {
			case <-time.After(time.Millisecond):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}
