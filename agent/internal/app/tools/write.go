package tools

import (
	"context"
	"fmt"
	"strings"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content" content:"true"`
	Mode    string `json:"mode,omitempty" enum:"write,append" default:"write"`
}

func writeFile(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "write_file",
		Description: "Create a file and its parents, replace all its content, or append to it. Use edit_file to change a part.",
		Effect:      mcpserver.Changes,
	}, func(ctx context.Context, call *mcpserver.Call, args writeArgs) (mcpserver.Reply, error) {
		write, verb := workspace.Write, "Overwrote"
		var notices []string
		if args.Mode == "append" {
			write, verb = workspace.Append, "Appended to"
		} else {
			notices = lostFormatNotice(workspace, args.Path, args.Content, call.Names)
		}
		written, err := write(ctx, args.Path, args.Content)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		if written.Created {
			verb = "Created"
		}
		return mcpserver.Reply{Text: fmt.Sprintf("%s %s (%d bytes)", verb, text.OneLine(written.Path.Abs), written.Size), Notices: append(notices, unicodeSpellingNotice(written.Path)...)}, nil
	})
}

// lostFormatNotice warns when a write is about to drop a BOM, UTF-16 or CRLF, which
// a model easily overlooks in what it read.
func lostFormatNotice(workspace *files.Workspace, path, content string, names fault.Names) []string {
	info, _ := workspace.Info(path) // The write reports what is wrong with the path.
	old := info.Content
	if old == nil || old.Binary {
		return nil
	}
	endings := text.EndingsOf(content)
	if strings.HasPrefix(content, old.Encoding.BOM()) && (old.Endings != text.CRLF || endings == text.CRLF || endings == text.NoEndings) {
		return nil
	}
	return []string{names.Sprintf("The file was %s (line endings: %s), and now holds exactly the content given. %s keeps a file's format.", old.Encoding, old.Endings, files.EditFile)}
}
