package checkpoint

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

// The store's size limit is divided into gcUnits units. A sweep is due when
// sweepAtUnits of them may be garbage.
const gcUnits, sweepAtUnits = 1024, 64

// gcCounter estimates how much may have become garbage since the last sweep. The count
// is the length of a file, with one byte for each unit, so it adds up across agents.
// An agent adds a whole unit before it uses any of it, so most steps do not touch the
// file and a kill loses no count.
type gcCounter struct {
	path string
	unit int64

	mu      sync.Mutex
	prepaid int64 // bytes that are in the count and not yet used
	// count is the file's length when this agent last added to it.
	count atomic.Int64
}

func (l *gcCounter) add(bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.prepaid -= bytes; l.prepaid >= 0 {
		return
	}
	n := (l.unit - 1 - l.prepaid) / l.unit
	l.prepaid += n * l.unit
	if count, err := l.extend(min(n, sweepAtUnits)); err == nil {
		l.count.Store(count)
	} else {
		l.count.Add(n) // On a full disk the count is kept in memory.
	}
}

func (l *gcCounter) extend(n int64) (count int64, err error) {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	if _, err = file.Write(make([]byte, n)); err == nil {
		count, err = file.Seek(0, io.SeekCurrent)
	}
	return count, errors.Join(err, file.Close())
}

func (l *gcCounter) due() bool { return l.count.Load() >= sweepAtUnits }

// sweep calls run and then resets the count. If run is cut short, the count stays and
// the next agent sweeps again.
func (l *gcCounter) sweep(run func() error) error {
	l.count.Store(0)
	err := run()
	if err == nil {
		_ = os.Truncate(l.path, 0) // If this fails, the next sweep comes early.
	}
	return err
}
