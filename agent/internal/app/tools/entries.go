package tools

import (
	"context"
	"fmt"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/mcpserver"
)

type createDirectoryArgs struct {
	Path     string   `json:"path"`
	Children []string `json:"children,omitempty" max:"1000" doc:"Directories to create inside it"`
}

func createDirectory(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "create_directory",
		Description: "Create a directory and its parents, unless it exists.",
		Effect:      mcpserver.Adds,
		Idempotent:  true,
	}, func(ctx context.Context, call *mcpserver.Call, args createDirectoryArgs) (mcpserver.Reply, error) {
		dirs, err := workspace.MakeDirectories(ctx, args.Path, args.Children)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		lines := make([]string, len(dirs))
		for i, dir := range dirs {
			if lines[i] = "Already there: " + text.OneLine(dir.Path.Abs); dir.Created {
				lines[i] = "Created " + text.OneLine(dir.Path.Abs)
			}
		}
		reply := fitLines(lines, call.Budget, "All the directories exist; directory_tree shows them.")
		reply.Notices = append(reply.Notices, unicodeSpellingNotice(dirs[0].Path)...)
		return reply, nil
	})
}

type moveArgs struct {
	Source      string `json:"source"`
	Destination string `json:"destination" doc:"The whole new path"`
	Overwrite   bool   `json:"overwrite,omitempty" doc:"Replace an existing file"`
}

func moveFile(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "move_file",
		Description: "Move or rename a file or directory.",
		Effect:      mcpserver.Changes,
	}, func(ctx context.Context, _ *mcpserver.Call, args moveArgs) (mcpserver.Reply, error) {
		moved, err := workspace.Move(ctx, args.Source, args.Destination, args.Overwrite)
		report := fmt.Sprintf("Moved %s to %s", text.OneLine(moved.From.Abs), text.OneLine(moved.To.Abs))
		if moved.Replaced {
			report += ", replacing the file that was there"
		}
		return mcpserver.Text(report), err
	})
}

type deleteArgs struct {
	Paths     []string `json:"paths" min:"1" max:"1000"`
	Recursive bool     `json:"recursive,omitempty" doc:"Also directories that are not empty, if the server allows it"`
}

func deleteFiles(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "delete_multiple_files",
		Description: "Delete files, links and empty directories. One that fails does not stop the others.",
		Effect:      mcpserver.Changes,
		Idempotent:  true,
	}, func(ctx context.Context, call *mcpserver.Call, args deleteArgs) (mcpserver.Reply, error) {
		if err := roots.CheckList(args.Paths); err != nil {
			return mcpserver.Reply{}, err
		}
		var failed, deleted []string
		for _, name := range args.Paths {
			if _, err := workspace.Delete(ctx, name, args.Recursive); err != nil {
				failed = append(failed, text.OneLine(name)+": "+text.OneLine(itemError(err, call.Names)))
			} else {
				deleted = append(deleted, text.OneLine(name)+": deleted")
			}
		}
		// Failures come first, so that a cut reply loses only successes.
		lines := append([]string{fmt.Sprintf("Deleted: %d, failed: %d", len(deleted), len(failed))}, failed...)
		reply := fitLines(append(lines, deleted...), call.Budget, call.Names.Sprintf("Every path was tried; %s shows what is left.", roots.ListDirectory))
		reply.Failed, reply.Partial = len(deleted) == 0, len(failed) > 0
		return reply, nil
	})
}
