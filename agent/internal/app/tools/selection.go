package tools

import (
	"slices"
	"strings"

	"bulkhead/internal/contract"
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

// Selection is the value of --tools: the name of a preset, or the names of tools. A preset only
// chooses which tools are listed. A list of names also disables every other tool, so that a
// forbidden operation cannot be reached under another name.
type Selection []string

// Is reports whether the selection is the named preset.
func (s Selection) Is(preset string) bool { return len(s) == 1 && s[0] == preset }

func (s Selection) isPreset() bool {
	return s.Is(contract.DefaultTools) || s.Is(contract.CodingTools) || s.Is("all") || len(s) == 1 && presets()[s[0]] != nil
}

// spells reports whether word names the tool. devout's configuration spells new-dir as new_dir,
// but git_add is a tool of its own, and does not stand for git-add.
func spells(word, tool string) bool {
	return word == tool || strings.ReplaceAll(word, "_", "-") == tool && !slices.Contains(gitToolNames(), word)
}

func (s Selection) names(tool string) bool {
	return slices.ContainsFunc(s, func(word string) bool { return spells(word, tool) })
}

// AllowsInCoding reports whether the coding set may have a tool.
func (s Selection) AllowsInCoding(tool string) bool {
	return s.isPreset() || s.names(tool) || slices.ContainsFunc(olderEquivalents()[tool], s.names)
}

// Apply gives the tools of a connection that asks for no set.
func (s Selection) Apply(all []mcpserver.Tool) ([]mcpserver.Tool, error) {
	all = slices.Clone(all)
	if s.Is(contract.DefaultTools) {
		return all, nil
	}
	if s.isPreset() {
		for i := range all {
			all[i].Unlisted = !s.Is("all") && !slices.Contains(presets()[s[0]], all[i].Name)
		}
		return all, nil
	}

	var names []string
	for i := range all {
		names, all[i].Unlisted = append(names, all[i].Name), false
		if !s.names(all[i].Name) {
			all[i].Withheld = notAllowed(all[i].Name)
		}
	}
	for _, word := range s {
		if !slices.ContainsFunc(names, func(tool string) bool { return spells(word, tool) }) {
			return nil, fault.New(fault.InvalidSetting, "--tools names %q, which is not a tool", word).
				Next("Give just one of default, coding, all, aibd and devout, or names from: %s.", strings.Join(names, ", "))
		}
	}
	return all, nil
}

func notAllowed(tool string) error {
	return fault.New(Disabled, "%s is not among the tools that --tools allows", tool).Next("Use a listed tool, or ask the user to allow this one.")
}
