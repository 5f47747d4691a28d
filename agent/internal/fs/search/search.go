// Package search finds files by name, lists trees and finds lines by content. An answer holds
// the first results, in path order, that fit a budget. The next call can continue from the
// last of them. Nothing hidden is shown and no link is followed. An ignored directory is not
// opened unless the caller asks for it or starts in it.
package search

import (
	"context"
	"strings"
	"sync"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
)

// Paging bounds an answer.
type Paging[T any] struct {
	// After is the last result of the previous answer, with its absolute path.
	After walk.Key
	// Budget is the most that the results' Size may add up to.
	Budget int
	Size   func(T) int
}

// Answer is one page of results.
type Answer[T any] struct {
	Results []T
	More    bool
	// Unreadable counts what could not be searched, and FirstUnreadable
	// explains the first of them.
	Unreadable      int
	FirstUnreadable error
	// NoneSelected is set when a content search's glob selected no file.
	NoneSelected bool
	// LoneCR is the first file whose lines end in a lone CR, and so were
	// searched as one.
	LoneCR string
}

// collector gathers an Answer from a walk's workers.
type collector[T any] struct {
	*walk.Page[T]
	size func(T) int

	mu        sync.Mutex
	answer    Answer[T]
	firstPath string
}

func collect[T any](paging Paging[T]) *collector[T] {
	return &collector[T]{Page: walk.NewPage[T](paging.After, paging.Budget), size: paging.Size}
}

func (c *collector[T]) add(key walk.Key, result T) bool { return c.Add(key, c.size(result), result) }

func (c *collector[T]) unreadable(p roots.Path, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answer.Unreadable++; c.firstPath == "" || p.Abs < c.firstPath {
		c.firstPath, c.answer.FirstUnreadable = p.Abs, roots.Explain("read", p.String(), err)
	}
}

func (c *collector[T]) loneCR(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answer.LoneCR == "" || path < c.answer.LoneCR {
		c.answer.LoneCR = path
	}
}

func (c *collector[T]) walk(ctx context.Context, top roots.Path, visit func(*walk.Entry) bool) error {
	return walk.Walker{Unreadable: c.unreadable, Visit: func(e *walk.Entry) bool {
		return !e.IsGit() && c.Wants(e.Path.Abs) && visit(e)
	}}.Walk(ctx, top)
}

func (c *collector[T]) finish() Answer[T] {
	results, next := c.Results()
	c.answer.Results, c.answer.More = results, next != nil
	return c.answer
}

// start resolves where a search begins.
func start(set *roots.Set, name string) (roots.Path, error) {
	top, err := set.Resolve(name)
	if err != nil {
		return top, err
	}
	return top, top.CheckRead()
}

// relative gives the path of e from the top of its walk.
func relative(top roots.Path, e *walk.Entry) string {
	return strings.TrimPrefix(e.Path.Abs[len(top.Abs):], "/")
}
