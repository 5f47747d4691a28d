package checkpoint

import (
	"errors"
	"io/fs"
	"iter"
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
	entries table
	// touched has the paths that file tools and other agents have updated since this
	// agent's last scan began. Their state is newer than that scan's, and the next scan
	// visits them.
	touched  scope
	scanning bool
}

func (x *index) get(path string) state {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if e := x.entries.get(path); e != nil {
		return e.state
	}
	return state{}
}

// markSeen returns the state of a path, and notes that this scan has found it.
func (x *index) markSeen(path string, scan uint64) state {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if e := x.entries.get(path); e != nil {
		e.seenInScan = scan
		return e.state
	}
	return state{}
}

// markSeenIn is markSeen for each entry of a directory.
func (x *index) markSeenIn(dir string, scan uint64) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, e := range x.entries.in(dir) {
		e.seenInScan = scan
	}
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
		x.entries, x.touched, x.read, x.records = newTable(), scope{}, 0, 0
		x.touched.addEverything()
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
		rest, err := eachInFrame(data, x.apply)
		if err != nil { // Its writer was killed, or met a full disk.
			return x.file.Truncate(x.read)
		}
		x.read += int64(len(data) - len(rest))
		data = rest
	}
	return nil
}

// update sets each path to its state after, all of them or none.
func (x *index) update(updates []change) (err error) {
	if len(updates) == 0 {
		return nil
	}
	if x.read, err = appendFrame(x.file, x.read, statesAfter(updates)); err != nil {
		return err
	}
	for _, u := range updates {
		x.apply(u)
	}
	return nil
}

// statesAfter leaves out the states before, which the index does not store.
func statesAfter(updates []change) iter.Seq[change] {
	return func(yield func(change) bool) {
		for _, u := range updates {
			if !yield(change{path: u.path, after: u.after}) {
				return
			}
		}
	}
}

// merge is update for what a scan has found. It takes over the table's entries.
func (x *index) merge(found *table) (err error) {
	if found.size == 0 {
		return nil
	}
	if x.read, err = appendFrame(x.file, x.read, found.states); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.records += found.size
	x.entries.merge(found)
	return nil
}

// apply makes one update that did not come from this agent's scan.
func (x *index) apply(u change) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.records++
	e := x.entries.get(u.path)
	// The next scan lists a directory that is new to it, and so starts to watch its entries.
	how := overtaken
	if e == nil || e.kind() != u.after.kind() || e.skipReason != u.after.skipReason {
		how |= relistAll
	}
	if x.scanning || !x.touched.hasEverything() {
		x.touched.add(u.path, how)
	}
	switch {
	case !u.after.exists():
		x.entries.remove(u.path)
	case e == nil:
		x.entries.set(u.path, &entry{state: u.after})
	default:
		e.state = u.after
	}
}

// compact rewrites the log if most of it is out of date. It also needs scanLock, since
// another agent's scan would have to load the new file while it runs.
func (x *index) compact(s store) error {
	if x.records < 2*x.entries.size+1024 {
		return nil
	}
	var length int64
	err := s.write(x.path, func(temp *os.File) (err error) {
		length, err = appendFrame(temp, 0, x.entries.states)
		return err
	})
	if err != nil {
		return err
	}
	x.close()
	x.read, x.records = length, x.entries.size
	x.file, err = os.OpenFile(x.path, os.O_RDWR, 0)
	return err
}

func (x *index) close() {
	_ = x.file.Close() // It may be nil, and every write has been checked.
	x.file = nil
}
