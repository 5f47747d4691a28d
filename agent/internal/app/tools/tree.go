package tools

import (
	"context"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/search"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/mcpserver"
)

type treeArgs struct {
	Path  string `json:"path,omitempty" default:"."`
	Depth int    `json:"depth,omitempty" default:"1" min:"0" doc:"Levels of subdirectories to open"`
	After string `json:"after,omitempty" doc:"From a cut reply"`
}

type treeNode struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Children is an empty list for an empty directory, and is absent for one that was not
	// opened.
	Children  []treeNode      `json:"children,omitzero"`
	Truncated search.Omission `json:"truncated,omitempty"`
}

// maxTreeDepth is deeper than any path can be.
const maxTreeDepth = 4096

func directoryTree(set *roots.Set) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "directory_tree",
		Description: "List a directory as a JSON tree. A directory whose entries are not all shown has truncated, with the reason; call again on it.",
	}, func(ctx context.Context, call *mcpserver.Call, args treeArgs) (mcpserver.Reply, error) {
		listing, err := search.Tree(ctx, set, search.TreeQuery{
			Path: args.Path, Levels: min(args.Depth, maxTreeDepth) + 1, After: text.FromLine(args.After), Budget: call.Budget - len("[]"), Size: treeNodeSize,
		})
		if err != nil {
			return mcpserver.Reply{}, err
		}
		reply, err := mcpserver.JSON(treeNodes(listing.Nodes))
		if listing.More {
			last := listing.Nodes[len(listing.Nodes)-1]
			reply.Notices = []string{"The directory has more entries. Use search_files, or call again with " + afterArgument(text.OneLine(last.Name))}
		} else if listing.Cut {
			reply.Notices = []string{"The tree is cut to fit the reply. Call again on a directory that is marked " + string(search.AtSizeLimit) + "."}
		}
		return reply, err
	})
}

// treeNodeSize is the most that a node adds to the JSON.
func treeNodeSize(n *search.Node) int {
	size := len(jsonString(n.Name))
	switch {
	case !n.IsDir:
		return size + len(`{"name":,"type":"file"},`)
	case n.Omitted != "":
		return size + len(`{"name":,"type":"directory","truncated":""},`) + len(n.Omitted)
	}
	return size + len(`{"name":,"type":"directory","children":[],"truncated":""},`) + len(search.AtSizeLimit)
}

func treeNodes(nodes []*search.Node) []treeNode {
	shown := make([]treeNode, len(nodes))
	for i, n := range nodes {
		shown[i] = treeNode{Name: n.Name, Type: "file", Truncated: n.Omitted}
		if n.IsDir {
			shown[i].Type = "directory"
		}
		if len(n.Children) > 0 || n.IsDir && n.Omitted == "" {
			shown[i].Children = treeNodes(n.Children)
		}
	}
	return shown
}
