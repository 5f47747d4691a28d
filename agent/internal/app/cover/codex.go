package cover

import (
	"fmt"
	"regexp"
	"strings"

	"bulkhead/internal/contract"
)

func codex() CLI {
	return CLI{
		Name: "codex", Title: "Codex",
		// Codex runs a hook from any other place only once the user has reviewed it.
		systemFile: "/etc/codex/requirements.toml", systemSettings: codexSettings,
		projectFiles: []string{".codex/config.toml", ".codex/hooks.json", ".codex/hooks", ".codex/agents"},
		translate:    translateCodex,
		respond: func(c Client, e event, r request, _ reply) hookOutput {
			if r.Command == "" {
				return hookOutput{}
			}
			return hookOutput{Decision: "allow", UpdatedInput: withMember(e.Input, "command", c.throughDaemon(r.Command))}
		},
	}
}

func codexSettings(agent string) string {
	on := func(matcher string) string {
		command := toJSON(contract.ShellLine([]string{agent, "hook", "codex"})) // A JSON string is also TOML.
		return fmt.Sprintf(`[{matcher = %q, hooks = [{type = "command", command = %s}]}]`, matcher, command)
	}
	return fmt.Sprintf("[features]\nhooks = true\n\n[hooks]\nUserPromptSubmit = %s\nPreToolUse = %s\nPostToolUse = %s\n",
		on(""), on("^(Bash|apply_patch|view_image)$"), on("^apply_patch$"))
}

var patchedFile = regexp.MustCompile(`(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$`)

func translateCodex(e event, r *request) bool {
	switch in := e.input(); e.Tool {
	case "Bash":
		r.Command = in.Command
		return r.Command != ""
	case "view_image":
		r.Reads = []string{e.absolute(in.Path)}
		return true
	default:
		for _, header := range patchedFile.FindAllStringSubmatch(in.Command, -1) {
			r.Writes = append(r.Writes, e.absolute(strings.TrimSpace(header[1])))
		}
		return len(r.Writes) > 0
	}
}
