package tools

import (
	"context"
	"fmt"
	"strings"
	"time"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/mcpserver"
)

// Files declares the tools that read, change, list and search files.
func Files(set *roots.Set, workspace *files.Workspace) []mcpserver.Tool {
	return []mcpserver.Tool{
		readFiles(workspace), writeFile(workspace), editFile(workspace), createDirectory(workspace), directoryTree(set),
		moveFile(workspace), deleteFiles(workspace), searchFiles(set), searchContent(set), fileInfo(workspace), allowedDirectories(set),
	}
}

func allowedDirectories(set *roots.Set) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "list_allowed_directories",
		Description: "List the directories that tools may work in. Relative paths start at the first.",
	}, func(context.Context, *mcpserver.Call, struct{}) (mcpserver.Reply, error) {
		lines := []string{"Allowed directories:"}
		for _, dir := range set.Dirs() {
			lines = append(lines, text.OneLine(dir))
		}
		return mcpserver.Text(strings.Join(lines, "\n")), nil
	})
}

func fileInfo(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "get_file_info",
		Description: "Get a file's or directory's size, times, permissions, owner, link target, encoding and line endings.",
	}, func(_ context.Context, _ *mcpserver.Call, args pathArgs) (mcpserver.Reply, error) {
		info, err := workspace.Info(args.Path)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		var out strings.Builder
		fmt.Fprintf(&out, "size: %d\ncreated: %s\nmodified: %s\naccessed: %s\nisDirectory: %t\nisFile: %t\npermissions: %03o\nowner: %d:%d",
			info.Size, fileTime(info.Created), fileTime(info.Modified), fileTime(info.Accessed),
			info.Kind == walk.Directory, info.Kind == walk.File, info.Perm, info.UID, info.GID)
		if info.Target != "" {
			out.WriteString("\nlinkTarget: " + text.OneLine(info.Target))
		} else if info.IsLink {
			out.WriteString("\nlinkTarget: (out of reach)")
		}
		var notices []string
		if c := info.Content; c != nil && c.Binary {
			out.WriteString("\nencoding: binary")
		} else if c != nil {
			if c.InvalidUTF8 && c.Encoding == text.UTF8 {
				c.Encoding = "unknown (not UTF-8)"
			}
			fmt.Fprintf(&out, "\nencoding: %s\nlineEndings: %s", c.Encoding, c.Endings)
			if info.Size > files.SampleSize {
				notices = append(notices, fmt.Sprintf("The encoding and line endings are those of the first %d bytes.", files.SampleSize))
			}
		}
		return mcpserver.Reply{Text: out.String(), Notices: notices}, nil
	})
}

func fileTime(t time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}
