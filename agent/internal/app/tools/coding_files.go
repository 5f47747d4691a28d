package tools

import (
	"context"
	"fmt"
	"strings"

	"bulkhead/agent/internal/fs/edit"
	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/mcpserver"
)

// lineNumberBytes is room for the longest line number and its tab.
const lineNumberBytes = 24

type filePathArg struct {
	Path string `json:"file_path" alias:"path"`
}

type fileReadArgs struct {
	filePathArg
	Offset int `json:"offset,omitempty" doc:"First line; negative counts from the end"`
	Limit  int `json:"limit,omitempty" min:"1"`
	Column int `json:"column,omitempty" min:"0" doc:"Bytes of the first line to skip"`
}

func fileRead(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:              "file_read",
		Description:       "Read a text file, with line numbers, or an image.",
		UnlistedArguments: []string{"column"},
	}, func(ctx context.Context, call *mcpserver.Call, args fileReadArgs) (mcpserver.Reply, error) {
		room := call.Budget - cutNoticeBytes
		page, err := workspace.Read(ctx, args.Path, files.Window{
			From: files.Position{Line: args.Offset, Column: args.Column}, Lines: args.Limit,
			Bytes: room - lineNumberBytes, ImageBytes: maxImageBytes, CountLines: true,
		})
		if err != nil {
			return mcpserver.Reply{}, err
		}
		reply := mcpserver.Reply{Images: imagesOf(page), Notices: pageNotices(args.Path, page, call.Names)}
		if page.MediaType != "" {
			reply.Text = describeBinary(page)
		} else {
			reply.Text = numberedPage(page, room)
		}
		return reply, nil
	})
}

// numberedPage gives as many lines of a page as fit in room, each after its number. A last line
// says how long the file is, and how to read on.
func numberedPage(page files.Page, room int) string {
	if page.Text == "" {
		return "[The file is empty.]"
	}
	var out strings.Builder
	number, next := page.FirstLine, page.Next
	for line := range strings.Lines(page.Text) {
		numbered := fmt.Sprintf("%d\t%s\n", number, strings.TrimSuffix(strings.TrimSuffix(line, "\r\n"), "\n"))
		if out.Len()+len(numbered) > room {
			next = &files.Position{Line: number}
			break
		}
		out.WriteString(numbered)
		number++
	}
	length := fmt.Sprintf("%d bytes", page.Size)
	if page.TotalLines > 0 {
		length = text.Plural(page.TotalLines, "line")
	}
	if next == nil {
		return fmt.Sprintf("%s[%s in all]", &out, length)
	}
	return fmt.Sprintf("%s[%s in all; read on with %s]", &out, length, positionArguments(next))
}

type fileWriteArgs struct {
	filePathArg
	Content string `json:"content" content:"true"`
}

func fileWrite(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "file_write",
		Description: "Create a file and its parents, or replace its content.",
		Effect:      mcpserver.Changes,
	}, func(ctx context.Context, call *mcpserver.Call, args fileWriteArgs) (mcpserver.Reply, error) {
		notices := lostFormatNotice(workspace, args.Path, args.Content, call.Names)
		written, err := workspace.Write(ctx, args.Path, args.Content)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		verb := "Overwrote"
		if written.Created {
			verb = "Created"
		}
		return changeReply(verb, written.Path, text.Plural(written.Size, "byte"), notices), nil
	})
}

type fileEditArgs struct {
	filePathArg
	Old string `json:"old_string" content:"true"`
	New string `json:"new_string" content:"true"`
	All bool   `json:"replace_all,omitempty"`
}

func fileEdit(workspace *files.Workspace) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "file_edit",
		Description: "Replace text in a file. old_string must match exactly, without line numbers, and only once unless replace_all is set.",
		Effect:      mcpserver.Changes,
	}, func(ctx context.Context, call *mcpserver.Call, args fileEditArgs) (mcpserver.Reply, error) {
		edited, err := workspace.Edit(ctx, args.Path, []edit.Edit{{Old: args.Old, New: args.New, All: args.All}}, false)
		switch {
		case err != nil:
			return mcpserver.Reply{}, withEditArguments(call.Names).Apply(err)
		case !edited.Changed():
			return mcpserver.Text("No change: the edit leaves the file as it is."), nil
		}
		return changeReply("Edited", edited.Path, text.Plural(edited.Matches, "replacement"), editNotices(edited)), nil
	})
}

func changeReply(verb string, path roots.Path, detail string, notices []string) mcpserver.Reply {
	if !path.InWorkspace() {
		detail += "; undo does not cover it"
	}
	return mcpserver.Reply{
		Text:    fmt.Sprintf("%s %s (%s)", verb, text.OneLine(path.String()), detail),
		Notices: append(notices, unicodeSpellingNotice(path)...),
	}
}
