package jobs

import (
	"errors"
	"os"
	"sync"
)

// A log keeps the start of a job's output in memory and its end on disk.
const (
	LogHead = 64 << 10
	LogTail = 8 << 20
)

// log holds stdout and stderr in the order of their arrival. A position in it
// counts every byte ever written, kept or not.
//
// The tail is a ring in a file that has no name, so it is made only for the
// few commands that need it and nothing is left on disk after a crash.
type log struct {
	dir string

	mu        sync.Mutex
	head      []byte
	ring      *os.File
	size      int64
	ringStart int64 // the ring holds nothing before this position
	closed    bool
	grown     chan struct{} // closed at the next write, if someone waits for one
}

// Page is a stretch of a job's output.
type Page struct {
	Text    string
	Skipped int64 // bytes before Text that were asked for and are no longer kept
	Next    int64 // the cursor after Text
	Left    int64 // bytes after Text
}

func newLog(dir string) *log { return &log{dir: dir, ringStart: LogHead} }

// Write never fails. On a full disk the log loses its middle, and the job goes on.
func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	room := min(LogHead-len(l.head), len(p))
	l.head = append(l.head, p[:room]...)
	from := l.size + int64(room)
	l.size += int64(len(p))
	if room < len(p) && l.writeRing(p[room:], from) != nil {
		l.ringStart = l.size
	}
	l.ringStart = max(l.ringStart, l.size-LogTail)
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
	return len(p), nil
}

func (l *log) writeRing(p []byte, at int64) error {
	if l.closed {
		return os.ErrClosed
	}
	if l.ring == nil {
		ring, err := os.CreateTemp(l.dir, "log-")
		if err != nil {
			return err
		}
		_ = os.Remove(ring.Name())
		l.ring = ring
	}
	return wrapAround(p, at, l.ring.WriteAt)
}

// wrapAround reads or writes p at a position, in pieces where the ring wraps.
func wrapAround(p []byte, at int64, transfer func([]byte, int64) (int, error)) error {
	var err error
	for len(p) > 0 {
		offset := (at - LogHead) % LogTail
		n := min(int64(len(p)), LogTail-offset)
		_, pieceErr := transfer(p[:n], offset)
		p, at, err = p[n:], at+n, errors.Join(err, pieceErr)
	}
	return err
}

// read returns up to limit bytes from cursor, which counts from the end if it
// is negative. Unless the log is complete, a character whose last bytes have
// not arrived is left for the next page.
func (l *log) read(cursor int64, limit int, complete bool) Page {
	l.mu.Lock()
	defer l.mu.Unlock()
	var page Page
	exact := cursor >= 0
	if !exact {
		cursor = max(l.size+cursor, 0)
	}
	cursor = min(cursor, l.size)
	if cursor >= LogHead && cursor < l.ringStart {
		page.Skipped, cursor, exact = l.ringStart-cursor, l.ringStart, false
	}
	var text []byte
	if cursor < LogHead {
		text = append(text, l.head[cursor:min(int64(len(l.head)), cursor+int64(limit))]...)
	}
	at := cursor + int64(len(text))
	if at >= l.ringStart && l.ring != nil {
		rest := make([]byte, min(int64(limit-len(text)), l.size-at))
		if wrapAround(rest, at, l.ring.ReadAt) == nil {
			text = append(text, rest...)
		}
	}
	end := cursor + int64(len(text))
	beforeGap := end == LogHead && l.ringStart > LogHead
	if !beforeGap && (end < l.size || !complete) {
		text = trimPartialEnd(text)
	}
	page.Next = cursor + int64(len(text))
	page.Left = l.size - page.Next
	if !exact {
		text = text[continuationBytes(text):]
	}
	page.Text = string(text)
	return page
}

// growth returns the log's size and a channel that is closed when that changes.
func (l *log) growth() (int64, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	return l.size, l.grown
}

func (l *log) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ring != nil {
		_ = l.ring.Close()
	}
	l.ring, l.closed, l.ringStart = nil, true, max(l.ringStart, l.size)
}
