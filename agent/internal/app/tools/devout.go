package tools

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/search"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/agent/internal/vcs/git"
	"bulkhead/internal/mcpserver"
)

// devoutAdapter offers our tools under the names, arguments and wording of devout, an older
// MCP server that Bulkhead replaces.
type devoutAdapter struct {
	roots *roots.Set
	files *files.Workspace
	git   *git.Client

	// cwd is shared by all clients, because newer clients keep no session. Only devout's tools
	// use it, so changing it cannot surprise a client of the other tools.
	cwd atomic.Pointer[string]
}

// Devout declares devout's tools. They can be called, but are not listed by default.
func Devout(set *roots.Set, workspace *files.Workspace, client *git.Client) []mcpserver.Tool {
	d := &devoutAdapter{roots: set, files: workspace, git: client}
	d.cwd.Store(&set.Dirs()[0])
	tools := slices.Concat(d.writeTools(), d.readTools(), d.cwdTools(), d.gitTools())
	for i := range tools {
		tools[i].Unlisted = true
	}
	return tools
}

// inCwd makes a relative name start at the current directory. It does not clean the result,
// because ".." after a symbolic link must be resolved by package roots.
func (d *devoutAdapter) inCwd(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return *d.cwd.Load() + "/" + name
}

type devoutMoveArgs struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

func (d *devoutAdapter) writeTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		mcpserver.Declare(mcpserver.Spec{
			Name: "new-dir", Description: "Create a directory and its parents.", Effect: mcpserver.Adds, Idempotent: true,
		}, func(ctx context.Context, _ *mcpserver.Call, args pathArgs) (mcpserver.Reply, error) {
			dirs, err := d.files.MakeDirectories(ctx, d.inCwd(args.Path), nil)
			if err != nil {
				return mcpserver.Reply{}, err
			}
			return mcpserver.Reply{Text: "Directory created successfully: " + text.OneLine(args.Path), Notices: unicodeSpellingNotice(dirs[0].Path)}, nil
		}),

		mcpserver.Declare(mcpserver.Spec{
			Name: "new-dirs", Description: "Create a directory, and others inside it.", Effect: mcpserver.Adds, Idempotent: true,
		}, func(ctx context.Context, call *mcpserver.Call, args createDirectoryArgs) (mcpserver.Reply, error) {
			if _, err := d.files.MakeDirectories(ctx, d.inCwd(args.Path), args.Children); err != nil {
				return mcpserver.Reply{}, err
			}
			lines := []string{"Directory structure created successfully:"}
			for _, name := range append([]string{args.Path}, args.Children...) {
				lines = append(lines, "  - "+text.OneLine(name))
			}
			return fitLines(lines, call.Budget, "All the directories exist."), nil
		}),

		mcpserver.Declare(mcpserver.Spec{
			Name: "move", Description: "Move or rename a file or directory, replacing a file that is there.", Effect: mcpserver.Changes,
		}, func(ctx context.Context, _ *mcpserver.Call, args devoutMoveArgs) (mcpserver.Reply, error) {
			_, err := d.files.Move(ctx, d.inCwd(args.Source), d.inCwd(args.Destination), true)
			return mcpserver.Text(fmt.Sprintf("Moved successfully: %s -> %s", text.OneLine(args.Source), text.OneLine(args.Destination))), err
		}),

		mcpserver.Declare(mcpserver.Spec{
			Name: "write", Description: "Create a file, replace its content, or append to it.", Effect: mcpserver.Changes,
		}, func(ctx context.Context, _ *mcpserver.Call, args writeArgs) (mcpserver.Reply, error) {
			write, verb := d.files.Write, "written"
			if args.Mode == "append" {
				write, verb = d.files.Append, "appended"
			}
			written, err := write(ctx, d.inCwd(args.Path), args.Content)
			report := fmt.Sprintf("Content %s to file successfully: %s (%d bytes)", verb, text.OneLine(args.Path), len(args.Content))
			return mcpserver.Reply{Text: report, Notices: unicodeSpellingNotice(written.Path)}, err
		}),
	}
}

type devoutReadArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" doc:"First line, from a cut reply"`
	Column int    `json:"column,omitempty" min:"0" doc:"From a cut reply"`
}

type listFilesArgs struct {
	Path  string `json:"path,omitempty" default:"."`
	After string `json:"after,omitempty" doc:"From a cut reply"`
}

func (d *devoutAdapter) readTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		mcpserver.Declare(mcpserver.Spec{
			Name: "read", Description: "Read a file.",
		}, func(ctx context.Context, call *mcpserver.Call, args devoutReadArgs) (mcpserver.Reply, error) {
			const heading = "Content of %s (%d bytes):\n\n%s"
			r := multiFileReader{
				workspace: d.files, names: call.Names, args: readArgs{Offset: args.Offset, Column: args.Column},
				textBudget: call.Budget - len(heading) - len(args.Path), imageBudget: maxReplyImageBytes,
			}
			name := d.inCwd(args.Path)
			file := r.read(ctx, name, 1)
			reply := joinSections([]fileSection{file}, []string{name}, call.Names)
			body := strings.TrimPrefix(reply.Text, text.OneLine(name)+":\n")
			switch {
			case file.failed:
				reply.Text = body
			case file.page.Size == 0:
				reply.Text = "File is empty: " + text.OneLine(args.Path)
			default:
				reply.Text = fmt.Sprintf(heading, text.OneLine(args.Path), file.page.Size, body)
			}
			return reply, nil
		}),

		mcpserver.Declare(mcpserver.Spec{
			Name: "list-files", Description: "List a directory, with each entry's type and size.",
		}, func(ctx context.Context, call *mcpserver.Call, args listFilesArgs) (mcpserver.Reply, error) {
			lines := []string{fmt.Sprintf("Contents of %s:", text.OneLine(args.Path))}
			listing, err := search.Tree(ctx, d.roots, search.TreeQuery{
				Path: d.inCwd(cmp.Or(args.Path, ".")), Levels: 1, Sizes: true, After: text.FromLine(args.After),
				Budget: call.Budget - len(lines[0]), Size: func(n *search.Node) int { return len(entryLine(n)) + 1 },
			})
			for _, node := range listing.Nodes {
				lines = append(lines, entryLine(node))
			}
			reply := mcpserver.Text(strings.Join(lines, "\n"))
			if listing.More {
				reply.Notices = []string{"The directory has more entries. Call again with " + afterArgument(text.OneLine(listing.Nodes[len(listing.Nodes)-1].Name))}
			}
			return reply, err
		}),
	}
}

func entryLine(n *search.Node) string {
	switch name := text.OneLine(n.Name); n.Kind {
	case walk.File:
		return fmt.Sprintf("[FILE] %s (%d bytes)", name, n.Size)
	case walk.Directory:
		return "[DIR] " + name
	case walk.Link:
		return "[LINK] " + name
	default:
		return "[OTHER] " + name
	}
}

func (d *devoutAdapter) cwdTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		mcpserver.Declare(mcpserver.Spec{
			Name: "show-cwd", Description: "Show the directory where relative paths start.",
		}, func(context.Context, *mcpserver.Call, struct{}) (mcpserver.Reply, error) {
			return mcpserver.Text("Current working directory: " + text.OneLine(*d.cwd.Load())), nil
		}),

		mcpserver.Declare(mcpserver.Spec{
			Name: "change-cwd", Description: "Change the directory where relative paths start, for every client.", Effect: mcpserver.Controls,
		}, func(_ context.Context, _ *mcpserver.Call, args pathArgs) (mcpserver.Reply, error) {
			dir, err := d.roots.ResolveDir(d.inCwd(cmp.Or(args.Path, ".")))
			if err != nil {
				return mcpserver.Reply{}, err
			}
			d.cwd.Store(&dir.Abs)
			return mcpserver.Text("Changed working directory to: " + text.OneLine(dir.Abs)), nil
		}),
	}
}
