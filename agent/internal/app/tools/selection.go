package tools

import (
	"slices"
	"strings"

	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// presets maps the name of each older server that Bulkhead replaces to the tools that it had.
func presets() map[string][]string {
	return map[string][]string{
		"aibd": {
			"read_multiple_files", "write_file", "edit_file", "create_directory", "directory_tree", "move_file", "delete_multiple_files",
			"search_files", "get_file_info", "list_allowed_directories", "shell_exec", "get_mode", "set_mode",
		},
		"devout": {
			"new-dir", "new-dirs", "move", "write", "read", "list-files", "show-cwd", "change-cwd", "git-add", "git-log", "git-diff",
			"git-pull", "git-checkout-branch", "git-push", "git-commit-all", "git-commit-files", "git-clone", "git-status",
		},
	}
}

// Select applies --tools. A preset only chooses which tools are listed. A list of names also
// disables every other tool, so that a forbidden operation cannot be reached under an older
// name.
func Select(all []mcpserver.Tool, choice []string) ([]mcpserver.Tool, error) {
	all = slices.Clone(all)
	word := strings.Join(choice, ",")
	if word == "default" {
		return all, nil
	}
	if preset, ok := presets()[word]; ok || word == "all" {
		for i := range all {
			all[i].Unlisted = ok && !slices.Contains(preset, all[i].Name)
		}
		return all, nil
	}

	chosen := make([]bool, len(all))
	for _, name := range choice {
		named := func(name string) int {
			return slices.IndexFunc(all, func(t mcpserver.Tool) bool { return t.Name == name })
		}
		i := named(name)
		if i < 0 { // devout's configuration spells new-dir as new_dir
			i = named(strings.ReplaceAll(name, "_", "-"))
		}
		if i < 0 {
			var names []string
			for _, t := range all {
				names = append(names, t.Name)
			}
			return nil, fault.New(fault.InvalidSetting, "--tools names %q, which is not a tool", name).
				Next("Give just one of default, all, aibd and devout, or names from: %s.", strings.Join(names, ", "))
		}
		chosen[i] = true
	}
	for i := range all {
		all[i].Unlisted = false
		if !chosen[i] {
			all[i].Withheld = fault.New(Disabled, "%s is not among the tools that --tools allows", all[i].Name).Next("Use a listed tool, or ask the user to allow this one.")
		}
	}
	return all, nil
}
