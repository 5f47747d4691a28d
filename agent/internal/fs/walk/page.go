package walk

import (
	"cmp"
	"container/heap"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Compare orders paths by their bytes, with a directory's contents directly
// after it.
func Compare(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
			continue
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		}
		return cmp.Compare(a[i], b[i])
	}
	return cmp.Compare(len(a), len(b))
}

// Key is the position of a result. Results are ordered by path, and then by line.
type Key struct {
	Path string
	Line int
}

func (k Key) compare(other Key) int {
	return cmp.Or(Compare(k.Path, other.Path), cmp.Compare(k.Line, other.Line))
}

// Page collects the results of a walk, which come in any order, and keeps the lowest keys that
// fit a budget. So a reply is the same on every run, takes no more memory than its own size,
// and can be continued. It is safe for concurrent use.
type Page[T any] struct {
	after Key
	// end is the least key that has been found not to fit.
	end atomic.Pointer[Key]

	mu    sync.Mutex
	room  int
	items maxHeap[T]
}

// NewPage starts a page of the results that follow after. It takes one result
// even if that is over budget, so that paging always advances.
func NewPage[T any](after Key, budget int) *Page[T] { return &Page[T]{after: after, room: budget} }

// Wants reports whether a result at or below path could still be kept. A walk
// uses it to skip work.
func (p *Page[T]) Wants(path string) bool {
	if end := p.end.Load(); end != nil && Compare(path, end.Path) > 0 {
		return false
	}
	return Compare(path, p.after.Path) >= 0 || strings.HasPrefix(p.after.Path, path+"/")
}

// Add offers a result that takes size of the budget. It reports false once
// nothing from key onwards can be kept.
func (p *Page[T]) Add(key Key, size int, value T) bool {
	if key.compare(p.after) <= 0 {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if end := p.end.Load(); end != nil && key.compare(*end) >= 0 {
		return false
	}
	heap.Push(&p.items, item[T]{key, size, value})
	for p.room -= size; p.room < 0 && len(p.items) > 1; {
		dropped := heap.Pop(&p.items).(item[T])
		p.room += dropped.size
		p.end.Store(&dropped.key)
	}
	return true
}

// Results ends the page. It returns what was kept, in order, and the key of
// the first result that was not, or nil.
func (p *Page[T]) Results() (values []T, next *Key) {
	slices.SortFunc(p.items, func(a, b item[T]) int { return a.key.compare(b.key) })
	for _, it := range p.items {
		values = append(values, it.value)
	}
	return values, p.end.Load()
}

type item[T any] struct {
	key   Key
	size  int
	value T
}

// maxHeap is a heap.Interface with the greatest key on top.
type maxHeap[T any] []item[T]

func (h maxHeap[T]) Len() int           { return len(h) }
func (h maxHeap[T]) Less(i, j int) bool { return h[i].key.compare(h[j].key) > 0 }
func (h maxHeap[T]) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *maxHeap[T]) Push(x any)        { *h = append(*h, x.(item[T])) }

func (h *maxHeap[T]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
