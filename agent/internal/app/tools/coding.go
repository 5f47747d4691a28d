package tools

import (
	"maps"
	"slices"

	"bulkhead/agent/internal/fs/edit"
	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// CodingFiles declares the file tools of the coding set, on a view of the roots. They take the
// arguments that models know from their built-in tools. Other lists leave them out.
func CodingFiles(view *roots.Set, workspace *files.Workspace) []mcpserver.Tool {
	workspace = workspace.Through(view)
	all := []mcpserver.Tool{fileRead(workspace), fileWrite(workspace), fileEdit(workspace), globTool(view), grepTool(view)}
	for i := range all {
		all[i].Unlisted = true
	}
	return all
}

// CodingOptions say which tools the coding set has.
type CodingOptions struct {
	Selection Selection
	// Commands is set if the set can run commands. If not, it has tools for git, and for moving
	// and deleting files.
	Commands bool
	// SetMode is set if the server starts in plan mode and may leave it.
	SetMode bool
}

func (o CodingOptions) members() []string {
	names := []string{"file_read", "file_write", "file_edit", "glob", "grep", "list_checkpoints", "restore_checkpoint"}
	if o.SetMode {
		names = append(names, "set_mode")
	}
	if o.Commands {
		return append(names, "shell", "job_output", "job_input", "job_stop")
	}
	return slices.Concat(names, []string{"move_file", "delete_multiple_files"}, gitToolNames())
}

func gitToolNames() []string {
	return []string{"git_status", "git_diff", "git_log", "git_add", "git_commit", "git_checkout_branch", "git_pull", "git_push", "git_clone"}
}

// olderEquivalents gives, for each tool that the coding set adds, the older tools that do the
// same. An operator who allows one of those has allowed the newer one too.
func olderEquivalents() map[string][]string {
	return map[string][]string{
		"file_read":  {"read_multiple_files", "read"},
		"file_write": {"write_file", "write"},
		"file_edit":  {"edit_file"},
		"glob":       {"search_files"},
		"grep":       {"search_content"},
		"shell":      {"shell_exec"},
	}
}

// shortForm is how the coding set lists an older tool, in place of its own longer entry.
type shortForm struct {
	description string
	unlisted    []string
}

func shortForms() map[string]shortForm {
	return map[string]shortForm{
		"list_checkpoints":      {"List the steps that changed files.", []string{"paths", "before", "stat"}},
		"restore_checkpoint":    {"Undo a step and those after it, in files and git, as a new step.", []string{"dryRun", "to", "skipConflicts", "git"}},
		"delete_multiple_files": {"Delete files and directories.", nil},
		"git_diff":              {"Show unstaged changes, staged ones, or those since ref.", []string{"ref1", "ref2"}},
		"git_status":            {"Show the branch and the changed files.", nil},
		"git_checkout_branch":   {"Switch to a branch, which is new unless create is false.", nil},
		"git_pull":              {"Pull with rebase.", nil},
		"git_push":              {"Push the current branch.", nil},
		"set_mode":              {"Switch to mcpAct, or to the read-only mcpPlan.", nil},
	}
}

// Coding chooses the coding set from all tools. As with a preset, the others stay callable
// unless the operator has forbidden them.
func Coding(all []mcpserver.Tool, options CodingOptions) mcpserver.ToolSet {
	all, members, short := slices.Clone(all), options.members(), shortForms()
	for i := range all {
		tool := &all[i]
		tool.Unlisted = !slices.Contains(members, tool.Name)
		if !options.Selection.AllowsInCoding(tool.Name) {
			tool.Withheld = notAllowed(tool.Name)
		}
		if form, ok := short[tool.Name]; ok {
			tool.Description, tool.UnlistedArguments = form.description, form.unlisted
		}
	}
	return mcpserver.ToolSet{Tools: all, Names: codingNames(all), IgnoredArguments: []string{"description"}, ShortList: true}
}

// codingNames is Names for the coding set. Its advice names only the tools that are listed.
func codingNames(all []mcpserver.Tool) fault.Names {
	names := Names()
	listed := func(name string) bool {
		return slices.ContainsFunc(all, func(t mcpserver.Tool) bool { return t.Name == name && t.Listed() })
	}
	for _, advice := range []struct {
		term                fault.Term
		tool, with, without string
	}{
		{roots.ListRoots, "shell", "`pwd`", "the text of this server's instructions"},
		{roots.ListDirectory, "glob", "glob", "a search"},
		{roots.SearchNames, "glob", "glob", "a search"},
		{roots.DescribeFile, "shell", "`ls -l`", "the user"},
		{roots.RunGit, "shell", "git, in the shell", "the git tools"},
		{files.MakeDirectory, "shell", "`mkdir`", "a path inside it"},
		{files.EditFile, "file_edit", "file_edit", "an edit"},
		{edit.AppendText, "file_edit", "the last line as old_string", "the last line"},
		{jobs.WriteFile, "file_write", "file_write", "a file write"},
		{memguard.InspectLimits, "shell", "`ps aux --sort=-rss`", "the user's dashboard"},
		{mcpserver.SetMode, "set_mode", string(mcpserver.SetMode), "have them switch to mcpAct in Bulkhead's dashboard"},
	} {
		if names[advice.term] = advice.without; listed(advice.tool) {
			names[advice.term] = advice.with
		}
	}
	return names
}

// withEditArguments adds to names those of file_edit's arguments.
func withEditArguments(names fault.Names) fault.Names {
	all := fault.Names{edit.OldText: "old_string", edit.NewText: "new_string", edit.ReplaceAll: "replace_all"}
	maps.Copy(all, names)
	return all
}
