package tools

import (
	"context"
	"fmt"
	"strings"

	"bulkhead/agent/internal/edit"
	"bulkhead/agent/internal/files"
	"bulkhead/agent/internal/text"
	"bulkhead/agent/mcpserver"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	Mode    string `json:"mode,omitempty" enum:"write,append" default:"write"`
}

func writeFile(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "write_file",
		Description: "Create a file and its parents, replace all its content, or append to it. Use edit_file to change a part.",
		Effect:      mcpserver.Changes,
	}, func(ctx context.Context, _ *mcpserver.Call, args writeArgs) (mcpserver.Reply, error) {
		write, verb := workspace.Write, "Overwrote"
		if args.Mode == "append" {
			write, verb = workspace.Append, "Appended to"
		}
		var notices []string
		if args.Mode != "append" {
			notices = formatLost(workspace, args)
		}
		written, err := write(ctx, args.Path, args.Content)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		if written.Created {
			verb = "Created"
		}
		return mcpserver.Reply{Text: fmt.Sprintf("%s %s (%d bytes)", verb, oneLine(written.Path.Abs), written.Size), Notices: notices}, nil
	})
}

// formatLost warns when a write is about to drop a BOM, UTF-16 or CRLF, which
// a model easily overlooks in what it read.
func formatLost(workspace *files.Workspace, args writeArgs) []string {
	info, _ := workspace.Info(args.Path) // The write reports what is wrong with the path.
	old := info.Content
	if old == nil || old.Binary {
		return nil
	}
	endings := text.EndingsOf(args.Content)
	if strings.HasPrefix(args.Content, old.Encoding.BOM()) && (old.Endings != text.CRLF || endings == text.CRLF || endings == text.NoEndings) {
		return nil
	}
	return []string{fmt.Sprintf("The file was %s (line endings: %s), and now holds exactly the content given. edit_file keeps a file's format.", old.Encoding, old.Endings)}
}

type editArgs struct {
	Path  string `json:"path"`
	Edits []struct {
		OldText    string `json:"oldText" alias:"old_string,old_text,oldString"`
		NewText    string `json:"newText" alias:"new_string,new_text,newString"`
		ReplaceAll bool   `json:"replaceAll,omitempty" alias:"replace_all"`
	} `json:"edits" min:"1" max:"1000"`
	DryRun bool `json:"dryRun,omitempty" alias:"dry_run"`
}

func editFile(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name: "edit_file",
		Description: "Replace text in a file and get a diff. Each oldText must match exactly, and once unless replaceAll is set. " +
			"Edits apply in order, all or none. Encoding and line endings are kept.",
		Effect: mcpserver.Changes,
	}, func(ctx context.Context, call *mcpserver.Call, args editArgs) (mcpserver.Reply, error) {
		edits := make([]edit.Edit, len(args.Edits))
		for i, e := range args.Edits {
			edits[i] = edit.Edit{Old: e.OldText, New: e.NewText, All: e.ReplaceAll}
		}
		edited, err := workspace.Edit(ctx, args.Path, edits, args.DryRun)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		if !edited.Changed() {
			return mcpserver.Text("No change: the edits leave the file as it is."), nil
		}
		diff := edited.Diff(edited.Path.Rel, call.Budget)
		shown, used := text.Show([]byte(diff), call.Budget)
		reply := mcpserver.Text(shown)
		rest := "All the edits were made; read the file to see the others."
		if args.DryRun {
			reply.Notices = append(reply.Notices, "This was a dry run: the file is unchanged.")
			rest = "Try fewer edits at a time to see the others."
		}
		if used < len(diff) {
			reply.Notices = append(reply.Notices, "The diff is cut to fit the reply. "+rest)
		}
		if edited.Foreign {
			reply.Notices = append(reply.Notices, "The file is not all UTF-8. Its other bytes are kept, and shown as \uFFFD; the new text is UTF-8.")
		}
		return reply, nil
	})
}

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
			if lines[i] = "Already there: " + oneLine(dir.Path.Abs); dir.Created {
				lines[i] = "Created " + oneLine(dir.Path.Abs)
			}
		}
		return fitLines(lines, call.Budget, "All the directories exist; directory_tree shows them."), nil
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
		report := fmt.Sprintf("Moved %s to %s", oneLine(moved.From.Abs), oneLine(moved.To.Abs))
		if moved.Replaced {
			report += ", replacing the file that was there"
		}
		return mcpserver.Text(report), err
	})
}

type deleteArgs struct {
	Paths     []string `json:"paths" min:"1"`
	Recursive bool     `json:"recursive,omitempty" doc:"Also directories that are not empty, if the server allows it"`
}

func deleteFiles(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "delete_multiple_files",
		Description: "Delete files, links and empty directories. One that fails does not stop the others.",
		Effect:      mcpserver.Changes,
		Idempotent:  true,
	}, func(ctx context.Context, call *mcpserver.Call, args deleteArgs) (mcpserver.Reply, error) {
		var failed, deleted []string
		for _, name := range args.Paths {
			if _, err := workspace.Delete(ctx, name, args.Recursive); err != nil {
				failed = append(failed, oneLine(name)+": "+oneLine(coded(err)))
			} else {
				deleted = append(deleted, oneLine(name)+": deleted")
			}
		}
		// Failures come first, so that a cut loses only good news.
		lines := append([]string{fmt.Sprintf("Deleted: %d, failed: %d", len(deleted), len(failed))}, failed...)
		reply := fitLines(append(lines, deleted...), call.Budget, "Every path was tried; directory_tree shows what is left.")
		reply.Failed = len(deleted) == 0
		return reply, nil
	})
}

// fitLines replies with as many whole lines as the budget holds.
func fitLines(lines []string, budget int, rest string) mcpserver.Reply {
	for i, line := range lines {
		if budget -= len(line) + 1; budget < 0 {
			return mcpserver.Reply{
				Text:    strings.Join(lines[:i], "\n"),
				Notices: []string{fmt.Sprintf("%d more lines did not fit the reply. %s", len(lines)-i, rest)},
			}
		}
	}
	return mcpserver.Text(strings.Join(lines, "\n"))
}
