package cover

import (
	"cmp"
	"fmt"

	"bulkhead/internal/contract"
)

func geminiCLI() CLI {
	return CLI{
		Name: "gemini", Title: "Gemini CLI",
		// Gemini CLI skips this file, wherever a variable puts it, unless root owns it.
		systemFile: "/etc/gemini-cli/settings.json", systemSettings: geminiSettings,
		projectFiles: []string{".gemini/settings.json", ".gemini/.env", ".gemini/hooks", ".gemini/agents"},
		translate:    translateGemini,
		respond: func(c Client, _ event, r request, _ reply) hookOutput {
			if r.Command == "" {
				return hookOutput{}
			}
			return hookOutput{MergedInput: withMember(nil, "command", c.throughDaemon(r.Command))}
		},
	}
}

func geminiSettings(agent string) string {
	on := func(matcher string) string {
		return toJSON([]hookGroup{{matcher, []hook{{Type: "command", Command: contract.ShellLine([]string{agent, "hook", "gemini"})}}}})
	}
	return fmt.Sprintf(`{"hooksConfig":{"enabled":true},"hooks":{"BeforeAgent":%s,"BeforeTool":%s,"AfterTool":%s}}`,
		on(""), on("^(run_shell_command|write_file|replace|read_file|grep_search|glob|list_directory)$"), on("^(write_file|replace)$"))
}

func translateGemini(e event, r *request) bool {
	switch in := e.input(); e.Tool {
	case "run_shell_command":
		r.Command = in.Command
		return r.Command != ""
	case "write_file", "replace":
		r.Writes = []string{e.absolute(in.FilePath)}
	case "read_file":
		r.Reads = []string{e.absolute(in.FilePath)}
	default:
		r.Searches = []string{e.absolute(cmp.Or(in.DirPath, in.Path))}
	}
	return true
}
