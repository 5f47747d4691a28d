package tools

import (
	"context"

	"bulkhead/agent/internal/fs/edit"
	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/mcpserver"
)

type editArgs struct {
	Path  string `json:"path"`
	Edits []struct {
		OldText    string `json:"oldText" alias:"old_string,old_text,oldString" content:"true"`
		NewText    string `json:"newText" alias:"new_string,new_text,newString" content:"true"`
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
		reply := mcpserver.Reply{Notices: unicodeSpellingNotice(edited.Path)}
		if len(diff) > call.Budget {
			if abridged := edited.AbridgedDiff(edited.Path.Rel, call.Budget); abridged != diff {
				diff = abridged
				reply.Notices = append(reply.Notices, "Long lines are shown only around their changes, so the diff cannot be applied.")
			}
		}
		var used int
		reply.Text, used = text.Show([]byte(diff), call.Budget)
		rest := "All the edits were made; read the file to see the others."
		if args.DryRun {
			reply.Notices = append(reply.Notices, "This was a dry run: the file is unchanged.")
			rest = "Try fewer edits at a time to see the others."
		}
		if used < len(diff) {
			reply.Notices = append(reply.Notices, "The diff is cut to fit the reply. "+rest)
		}
		reply.Notices = append(reply.Notices, editNotices(edited)...)
		return reply, nil
	})
}

func editNotices(edited files.Edited) []string {
	if !edited.InvalidUTF8 {
		return nil
	}
	return []string{"The file is not all UTF-8. Its other bytes are kept, and shown as \uFFFD; the new text is UTF-8."}
}
