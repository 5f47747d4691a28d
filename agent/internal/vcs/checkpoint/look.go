package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/fault"
)

// sight is how to look at one path.
type sight struct {
	// limit is the largest file to store.
	limit int64
	// was is an earlier state of the path, if one is known.
	was state
	// memo, which may be nil, spares reading a file twice.
	memo *memo
}

// memo remembers files by their stamp, which a move of their directory keeps.
type memo struct {
	mu    sync.Mutex
	known map[stamp]state
}

func (m *memo) recall(s stamp) state {
	if m == nil {
		return state{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.known[s]
}

func (m *memo) note(s state) {
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.known[s.stamp] = s
	}
}

// look returns the state of p, and stores its content. A path that leads
// through a link or a file holds nothing.
func (h *History) look(p roots.Path, how sight) state {
	dir, err := p.Parent().OpenDir()
	if err != nil {
		return unseen(err)
	}
	defer dir.Close()
	return h.lookIn(dir, p.Name(), how)
}

func unseen(err error) state {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) ||
		fault.CodeOf(roots.Explain("open", "", err)) == roots.Changed {
		return state{}
	}
	return state{mode: unix.S_IFREG, gap: unreadable}
}

func (h *History) lookIn(dir roots.Dir, name string, how sight) (s state) {
	// A file that is cut short or replaced under us gets further tries.
	for range 3 {
		now := time.Now()
		stat, err := dir.Lstat(name)
		if err != nil {
			return unseen(err)
		}
		if s = stateOf(&stat, now); !s.stored() {
			return s
		}
		for _, known := range [...]state{how.was, how.memo.recall(s.stamp)} {
			if known.stored() && known.vouchesFor(s) && h.objects.size(known.hash) > 0 {
				return known
			}
		}
		if s.isFile() && s.size > how.limit {
			s.gap = tooLarge
			return s
		}
		switch err := h.save(dir, name, &s); {
		case err == nil:
			how.memo.note(s)
			return s
		case errors.Is(err, fs.ErrPermission) && how.was.stored() && how.was.unwritten(s):
			s.hash = how.was.hash // Only a chmod has closed it to us.
			return s
		case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
			s.gap = unsaved
			return s
		}
	}
	s.gap = unreadable
	return s
}

// save stores the content of the file or link that s describes, and sets its hash.
func (h *History) save(dir roots.Dir, name string, s *state) error {
	if s.isLink() {
		target, err := dir.Readlink(name)
		if err == nil {
			s.hash, err = h.objects.put(strings.NewReader(target), int64(len(target)))
		}
		return err
	}
	file, stat, err := dir.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if stat.Ino != s.inode {
		return errShifted
	}
	s.hash, err = h.objects.put(file, s.size)
	return err
}

// capture looks at a file tool's targets, with all that lies below them. They
// are covered whether ignored or not, and up to the size of the whole store.
func (h *History) capture(targets []roots.Path, known *memo) tree {
	seen, how := tree{}, sight{limit: h.options.MaxBytes, memo: known}
	var mu sync.Mutex
	for _, target := range targets {
		if _, done := seen[target.Abs]; done {
			continue
		}
		if seen[target.Abs] = h.look(target, how); !seen[target.Abs].isDir() {
			continue
		}
		closeDir := func(p roots.Path, _ error) {
			mu.Lock()
			defer mu.Unlock()
			seen[p.Abs] = state{mode: seen[p.Abs].mode, gap: unreadable}
		}
		// The tool goes ahead even if its client has gone, so this must too.
		err := walk.Walker{Hidden: true, Unreadable: closeDir, Visit: func(e *walk.Entry) bool {
			s := h.lookIn(e.Dir(), e.Name, how)
			if s.isDir() && e.IsGit() {
				s.gap = gitDirectory
			}
			mu.Lock()
			defer mu.Unlock()
			seen[e.Path.Abs] = s
			return s.gap == covered
		}}.Walk(context.Background(), target)
		if err != nil {
			closeDir(target, err)
		}
	}
	return seen
}
