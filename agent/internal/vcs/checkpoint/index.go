package checkpoint

import (
	"errors"
	"io/fs"
	"os"
	"sync"
)

// index holds the state of each path as any agent last saw it. Its file is a log of
// frames, in which only the "after" states are used. Each agent keeps a copy in
// memory, and calls catchUp to read what the others have appended. Methods that change
// it need txLock. A scan reads it without that lock.
type index struct {
	path string
	file *os.File
	// read is the length of the whole frames that have been applied, and
	// records is how many records they hold.
	read    int64
	records int

	mu      sync.RWMutex
	entries map[string]*entry
	// folders is the cached result of folderTree, or nil.
	folders map[string]*folder
	// touched is set during a scan. It has the paths that a file tool has updated since
	// the scan began, whose state is newer than the scan's.
	touched map[string]bool
}

type entry struct {
	state
	// seenInScan is the last scan that found the path. Only one goroutine of a scan visits
	// each path, so writing it needs no lock.
	seenInScan uint64
}

func (x *index) get(path string) state {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if e := x.entries[path]; e != nil {
		return e.state
	}
	return state{}
}

// markSeen returns the state of a path, and notes that this scan has found it.
func (x *index) markSeen(path string, scan uint64) state {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if e := x.entries[path]; e != nil {
		e.seenInScan = scan
		return e.state
	}
	return state{}
}

// knows reports whether the index would hold path if it existed. That is not so below
// a skipped directory, or in a root that has never been scanned.
func (x *index) knows(path string, root string) bool {
	return x.get(root).exists() && !x.underSkippedDir(path)
}

func (x *index) underSkippedDir(path string) bool {
	for dir := range ancestors(path) {
		if x.get(dir).isSkippedDir() {
			return true
		}
	}
	return false
}

// catchUp applies what other agents have added.
func (x *index) catchUp() error {
	current, err := os.Stat(x.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if held, err := x.file.Stat(); err != nil || !os.SameFile(held, current) || held.Size() < x.read {
		x.close()
		x.mu.Lock()
		x.entries, x.folders, x.read, x.records = map[string]*entry{}, nil, 0, 0
		x.mu.Unlock()
		if x.file, err = os.OpenFile(x.path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	if current == nil || current.Size() == x.read {
		return nil
	}
	data := make([]byte, current.Size()-x.read)
	if _, err := x.file.ReadAt(data, x.read); err != nil {
		return err
	}
	for len(data) > 0 {
		updates, rest, err := decodeFrame(data)
		if err != nil { // Its writer was killed, or met a full disk.
			return x.file.Truncate(x.read)
		}
		x.apply(updates, len(data)-len(rest))
		data = rest
	}
	return nil
}

// update sets each path to its state after, all of them or none.
func (x *index) update(updates []change) error {
	if len(updates) == 0 {
		return nil
	}
	frame := encodeUpdates(updates)
	if _, err := x.file.WriteAt(frame, x.read); err != nil {
		return errors.Join(err, x.file.Truncate(x.read))
	}
	x.apply(updates, len(frame))
	return nil
}

func encodeUpdates(updates []change) []byte {
	size := frameHead
	for i := range updates {
		updates[i].before = state{}
		size += 4 + len(updates[i].path) + 1 + stateSize
	}
	return appendFrame(make([]byte, 0, size), updates)
}

func (x *index) apply(updates []change, size int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, u := range updates {
		switch e := x.entries[u.path]; {
		case e != nil && e.kind() == u.after.kind():
			e.state = u.after
		case u.after.exists():
			x.entries[u.path], x.folders = &entry{state: u.after}, nil
		case e != nil:
			delete(x.entries, u.path)
			x.folders = nil
		}
		if x.touched != nil {
			x.touched[u.path] = true
		}
	}
	x.read += int64(size)
	x.records += len(updates)
}

// compact rewrites the log if most of it is out of date. It also needs scanLock, since
// it replaces the entries that a scan would be reading.
func (x *index) compact(s store) error {
	if x.records < 2*len(x.entries)+1024 {
		return nil
	}
	all := make([]change, 0, len(x.entries))
	for path, e := range x.entries {
		all = append(all, change{path: path, after: e.state})
	}
	if err := s.writeBytes(x.path, encodeUpdates(all)); err != nil {
		return err
	}
	return x.catchUp()
}

func (x *index) close() {
	_ = x.file.Close() // It may be nil, and every write has been checked.
	x.file = nil
}
