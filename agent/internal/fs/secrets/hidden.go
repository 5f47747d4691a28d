package secrets

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/smallfile"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/fs/walk"
)

const (
	maxFileSize = 256 << 10
	maxFiles    = 1000
	// A search of the whole workspace is repeated only after searchPause times as long as it took.
	searchPause = 50
)

// HiddenFiles gives a Masker the values in the workspace's hidden files.
type HiddenFiles struct {
	roots  *roots.Set
	masker *Masker

	mu         sync.Mutex
	changed    map[string]unix.Timespec // each file's ctime when it was read, by its path
	nextSearch time.Time
}

// NewHiddenFiles reads nothing before the first Refresh.
func NewHiddenFiles(set *roots.Set, masker *Masker) *HiddenFiles {
	return &HiddenFiles{roots: set, masker: masker, changed: map[string]unix.Timespec{}}
}

// Refresh reads the hidden files that are new or have changed. It always notices a new one at
// the top of a root, and one further down at the next search. It skips ignored folders.
func (h *HiddenFiles) Refresh(ctx context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	began := time.Now()
	everywhere := began.After(h.nextSearch)
	h.search(ctx, everywhere)
	if everywhere && ctx.Err() == nil {
		h.nextSearch = time.Now().Add(searchPause * time.Since(began))
	}
	var values []value
	for path, changed := range h.changed {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil {
			delete(h.changed, path)
		} else if stat.Ctim != changed {
			values = append(values, secretsOf(path)...)
			// A file that changed this recently can change again and keep its time.
			if time.Since(time.Unix(stat.Ctim.Unix())) > time.Second {
				h.changed[path] = stat.Ctim
			}
		}
	}
	h.masker.add(values)
}

func (h *HiddenFiles) search(ctx context.Context, everywhere bool) {
	var adding sync.Mutex
	walker := walk.Walker{Hidden: true, Visit: func(e *walk.Entry) bool {
		if e.Kind == walk.Directory {
			return everywhere && !e.IsGit() && (!e.Ignored() || e.Path.Hidden())
		}
		if e.Path.Hidden() {
			adding.Lock()
			defer adding.Unlock()
			// The limit never keeps out a file at the top, where the likeliest ones are.
			if _, known := h.changed[e.Path.Abs]; !known && (len(h.changed) < maxFiles || e.Depth == 1) {
				h.changed[e.Path.Abs] = unix.Timespec{}
			}
		}
		return false
	}}
	for _, dir := range h.roots.Dirs() {
		if top, err := h.roots.Resolve(dir); err == nil {
			_ = walker.Walk(ctx, top) // Commands cannot list what the agent cannot.
		}
	}
}

// secretsOf returns the values in a file, without those that a template beside it makes public.
func secretsOf(path string) []value {
	var public strings.Builder
	for _, kind := range []string{".example", ".sample", ".template"} {
		public.WriteString(readText(path + kind))
		public.WriteString(readText(filepath.Join(filepath.Dir(path), ".env"+kind)))
	}
	return slices.DeleteFunc(valuesIn(filepath.Base(path), readText(path)), func(v value) bool {
		return strings.Contains(public.String(), v.text)
	})
}

// readText returns the start of a file, or "" if it is binary or cannot be read.
func readText(path string) string {
	content, _ := smallfile.Read(path, maxFileSize) // What was read before an error still counts.
	raw := []byte(content)
	if _, binary := text.Sniff(raw); binary {
		return ""
	}
	return text.Decode(raw)
}
