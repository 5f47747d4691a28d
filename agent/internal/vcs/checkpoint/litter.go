package checkpoint

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

// The store's size is counted in shares, and a sweep is due at sweepAt of them.
const shares, sweepAt = 1024, 64

// litter estimates how much may have become garbage since the last sweep. The
// count is the length of a file, a byte for each share, so that it adds up over
// agents that run side by side or one after another. An agent writes a whole
// share before it uses any, so few steps touch the file and a kill loses nothing.
type litter struct {
	path  string
	share int64

	mu     sync.Mutex
	credit int64 // bytes that are in the count and not yet used
	// count is the file's length when this agent last added to it.
	count atomic.Int64
}

func (l *litter) add(bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.credit -= bytes; l.credit >= 0 {
		return
	}
	n := (l.share - 1 - l.credit) / l.share
	l.credit += n * l.share
	if count, err := l.extend(min(n, sweepAt)); err == nil {
		l.count.Store(count)
	} else {
		l.count.Add(n) // A full disk needs its sweep all the more.
	}
}

func (l *litter) extend(n int64) (count int64, err error) {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	if _, err = file.Write(make([]byte, n)); err == nil {
		count, err = file.Seek(0, io.SeekCurrent)
	}
	return count, errors.Join(err, file.Close())
}

func (l *litter) due() bool { return l.count.Load() >= sweepAt }

// sweep runs one. The file is emptied last, so that the next agent takes up a
// sweep that was cut short.
func (l *litter) sweep(run func() error) error {
	l.count.Store(0)
	err := run()
	if err == nil {
		_ = os.Truncate(l.path, 0) // Failing that, the next sweep comes early.
	}
	return err
}
