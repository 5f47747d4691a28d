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

func (g *gcCounter) add(bytes int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.prepaid -= bytes; g.prepaid >= 0 {
		return
	}
	n := (g.unit - 1 - g.prepaid) / g.unit
	g.prepaid += n * g.unit
	if count, err := g.extend(min(n, sweepAtUnits)); err == nil {
		g.count.Store(count)
	} else {
		g.count.Add(n) // On a full disk the count is kept in memory.
	}
}

func (g *gcCounter) extend(n int64) (count int64, err error) {
	file, err := os.OpenFile(g.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	if _, err = file.Write(make([]byte, n)); err == nil {
		count, err = file.Seek(0, io.SeekCurrent)
	}
	return count, errors.Join(err, file.Close())
}

func (g *gcCounter) due() bool { return g.count.Load() >= sweepAtUnits }

// sweep calls run and then resets the count. If run is cut short, the count stays and
// the next agent sweeps again.
func (g *gcCounter) sweep(run func() error) error {
	g.count.Store(0)
	err := run()
	if err == nil {
		_ = os.Truncate(g.path, 0) // If this fails, the next sweep comes early.
	}
	return err
}
