package search

import (
	"context"
	"path"
	"sync"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
)

// Omission says why a directory's entries are not all shown.
type Omission string

// A directory with no Omission and no children is empty.
const (
	AtDepthLimit Omission = "depth limit"
	AtSizeLimit  Omission = "reply limit"
	IsIgnored    Omission = "ignored"
	IsLink       Omission = "symlink"
	IsUnreadable Omission = "unreadable"
)

// Node is an entry of a tree.
type Node struct {
	Name string
	Kind walk.Kind
	// Size is that of a regular file, if the query asked.
	Size int64
	// IsDir is set for a directory, and for a link to one inside the roots.
	IsDir    bool
	Omitted  Omission
	Children []*Node

	path  string
	depth int
}

// TreeQuery asks for what lies below Path.
type TreeQuery struct {
	Path string
	// Levels is 1 for the directory's own entries.
	Levels int
	Sizes  bool
	// After is the name of the last top-level entry of the previous answer.
	After string
	// Budget is the most that the nodes' Size may add up to. Size is called before a node has
	// its children, and possibly before it has its Omission.
	Budget int
	Size   func(*Node) int
}

// Listing is a tree. When it is over budget the deepest entries go first, so
// that one large directory does not crowd out its siblings.
type Listing struct {
	Path  roots.Path
	Nodes []*Node
	// Cut is set when anything was left out to fit the budget. More is set when that includes
	// top-level entries.
	Cut, More bool
}

// levelKey gives a key that sorts a tree level by level.
func levelKey(depth int, abs string) string { return string(rune('0'+depth)) + abs }

// Tree answers q.
func Tree(ctx context.Context, set *roots.Set, q TreeQuery) (Listing, error) {
	top, err := start(set, q.Path)
	if err != nil {
		return Listing{}, err
	}
	skipIgnored := q.Levels > 1 && !walk.Ignored(top, true)
	page := walk.NewPage[*Node](walk.Key{}, q.Budget)
	var unreadable sync.Map
	err = walk.Walker{
		Unreadable: func(p roots.Path, _ error) { unreadable.Store(p.Abs, true) },
		Visit: func(e *walk.Entry) bool {
			key := levelKey(e.Depth, e.Path.Abs)
			if e.Depth == 1 && e.Name <= q.After || !page.Wants(key) {
				return false
			}
			node := q.node(e, skipIgnored)
			return page.Add(walk.Key{Path: key}, q.Size(node), node) && node.Omitted == "" &&
				page.Wants(levelKey(e.Depth+1, e.Path.Abs))
		},
	}.Walk(ctx, top)

	nodes, next := page.Results()
	// whole reports whether all the entries of a directory came before the cut.
	whole := func(dir *Node) bool {
		return next == nil || walk.Compare(levelKey(dir.depth+1, path.Join(dir.path, "\xff\xff")), next.Path) < 0
	}
	root := &Node{path: top.Abs}
	dirs := map[string]*Node{top.Abs: root}
	for _, node := range nodes {
		parent := dirs[path.Dir(node.path)]
		parent.Children = append(parent.Children, node)
		if node.Kind != walk.Directory || node.Omitted != "" {
			continue
		}
		dirs[node.path] = node
		if !whole(node) {
			node.Omitted = AtSizeLimit
		} else if _, failed := unreadable.Load(node.path); failed {
			node.Omitted = IsUnreadable
		}
	}
	return Listing{Path: top, Nodes: root.Children, Cut: next != nil, More: !whole(root)}, err
}

func (q *TreeQuery) node(e *walk.Entry, skipIgnored bool) *Node {
	node := &Node{Name: e.Name, Kind: e.Kind, IsDir: e.Kind == walk.Directory, path: e.Path.Abs, depth: e.Depth}
	switch {
	case e.Kind == walk.Link:
		if target, err := e.Path.Follow(); err == nil && !target.Hidden() {
			if stat, err := target.Lstat(); err == nil && walk.KindOf(stat.Mode) == walk.Directory {
				node.IsDir, node.Omitted = true, IsLink
			}
		}
	case e.Kind == walk.File && q.Sizes:
		stat, _ := e.Stat() // A file that has just gone is listed as empty.
		node.Size = stat.Size
	case !node.IsDir:
	case e.IsGit() || skipIgnored && e.Ignored():
		node.Omitted = IsIgnored
	case e.Depth >= q.Levels:
		node.Omitted = AtDepthLimit
	}
	return node
}
