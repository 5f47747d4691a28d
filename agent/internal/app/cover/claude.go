package cover

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// prefixVariable names a program to which Claude Code gives each Bash call, hook and MCP server, as one line of shell.
const prefixVariable = "CLAUDE_CODE_SHELL_PREFIX"

func claudeCode() CLI {
	return CLI{
		Name: "claude", Title: "Claude Code",
		systemFile: "/etc/claude-code/managed-settings.d/bulkhead.json",
		systemSettings: func(agent string) string {
			dir := filepath.Dir(agent)
			return string(withMember(claudeSettings(nil, agent, dir), "policyHelper", struct {
				Path string `json:"path"`
			}{filepath.Join(dir, StartName)}))
		},
		projectFiles: []string{
			".claude/settings.json", ".claude/settings.local.json", ".mcp.json", ".claude/hooks", ".claude/agents", ".claude/skills", ".claude/commands",
		},
		translate: translateClaude, respond: respondToClaude,
	}
}

// claudeSettings adds the cover to some settings. helperDir holds the link named PrefixName.
func claudeSettings(base json.RawMessage, agent, helperDir string) json.RawMessage {
	settings := membersOf(base)
	hooks := membersOf(settings["hooks"])
	const edits = "Edit|Write|MultiEdit|NotebookEdit"
	for event, matcher := range map[string]string{
		"UserPromptSubmit": "", "ConfigChange": "",
		"PreToolUse": edits + "|Bash|Monitor|Read|Grep|Glob|Skill|Agent", "PostToolUse": edits + "|Read|Grep|Glob",
	} {
		// A hook that has args is run without a shell, and so without the prefix.
		group := hookGroup{matcher, []hook{{Type: "command", Command: agent, Args: []string{"hook", "claude"}}}}
		var groups []json.RawMessage
		_ = json.Unmarshal(hooks[event], &groups) // Claude Code would take nothing but a list either.
		hooks[event] = json.RawMessage(toJSON(append(groups, json.RawMessage(toJSON(group)))))
	}
	base = withMember(base, "env", withMember(settings["env"], prefixVariable, filepath.Join(helperDir, PrefixName)))
	return withMember(withMember(base, "hooks", hooks), "disableAllHooks", false)
}

// Arguments returns the user's arguments for the CLI, with what covers it. helperDir is a
// directory that commands cannot write to.
func (c CLI) Arguments(args []string, agent, helperDir string) ([]string, error) {
	switch {
	case c.Installed(agent):
		return args, nil
	case c.Name != "claude":
		return nil, fault.New(NotCovered, "%s takes Bulkhead's hooks only from %s", c.Title, c.systemFile).
			Next("Run `bulkhead wrap --install %s` as root, or give the feature the option \"wrap\": %q.", c.Name, c.Name)
	}
	// Claude Code takes only the last --settings, so the user's own are merged with these.
	var kept []string
	var own []byte
	for i := 0; i < len(args); i++ {
		flag, value, hasValue := strings.Cut(args[i], "=")
		switch {
		case args[i] == "--":
			kept, i = append(kept, args[i:]...), len(args)
		case flag == "--bare" || flag == "--safe-mode":
			return nil, fault.New(NotCovered, "%s turns off the hooks that cover Claude Code", flag).Next("Leave it out.")
		case flag == "--settings" && (hasValue || i+1 < len(args)):
			if !hasValue {
				i++
				value = args[i]
			}
			var err error
			if own, err = readSettings(value); err != nil {
				return nil, fault.New(fault.InvalidArgument, "--settings cannot be read: %w", err).Next("Give a JSON object, or a file that holds one.")
			}
		default:
			kept = append(kept, args[i])
		}
	}
	return append([]string{"--settings", string(claudeSettings(own, agent, helperDir))}, kept...), linkHelpers(helperDir, agent)
}

func readSettings(objectOrFile string) ([]byte, error) {
	if strings.HasPrefix(strings.TrimSpace(objectOrFile), "{") {
		return hujson.Standardize([]byte(objectOrFile))
	}
	content, err := os.ReadFile(objectOrFile)
	if err != nil {
		return nil, err
	}
	return hujson.Standardize([]byte(text.Decode(content)))
}

func translateClaude(e event, r *request) bool {
	in := e.input()
	file := e.absolute(cmp.Or(in.FilePath, in.NotebookPath))
	switch e.Tool {
	case "Bash", "Monitor":
		r.Command, r.Background = in.Command, in.Background || e.Tool == "Monitor"
		return r.Command != ""
	case "Read":
		r.Reads, r.Output = []string{file}, string(e.Response)
		return !isClaudesOwn(file, claudeNotes) && !isClaudesOwn(file, claudeResults)
	case "Grep", "Glob":
		r.Searches, r.Output = []string{e.absolute(in.Path)}, string(e.Response)
		var found struct{ Filenames []string }
		_ = json.Unmarshal(e.Response, &found) // There is no response before the call.
		for _, name := range found.Filenames {
			r.Found = append(r.Found, e.absolute(name))
		}
		return true
	}
	r.Writes = []string{file}
	return !isClaudesOwn(file, claudeNotes)
}

// Claude Code has the model keep plans and memories, and read long results, in its own folder.
var (
	claudeNotes   = regexp.MustCompile(`^(plans|projects/[^/]+/memory)/.*\.md$`)
	claudeResults = regexp.MustCompile(`^projects/.*/tool-results/`)
)

func isClaudesOwn(path string, place *regexp.Regexp) bool {
	home, _ := os.UserHomeDir() // Without a home, no path is in the folder.
	rel, below := roots.Below(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home+"/.claude"), path)
	return below && place.MatchString(rel)
}

func respondToClaude(_ Client, e event, r request, answer reply) (out hookOutput) {
	if r.Phase == before && e.Tool == "Grep" {
		globs := strings.Fields(e.input().Glob)
		for _, hidden := range answer.HiddenGlobs {
			globs = append(globs, "!"+strings.ReplaceAll(hidden, " ", "?")) // Grep splits its glob at spaces.
		}
		out.UpdatedInput = withMember(e.Input, "glob", strings.Join(globs, " "))
	}
	if answer.Output != r.Output {
		out.UpdatedOutput = json.RawMessage(answer.Output)
	}
	if len(answer.Shown) < len(r.Found) {
		out.UpdatedOutput = withMember(withMember([]byte(answer.Output), "filenames", append([]string{}, answer.Shown...)), "numFiles", len(answer.Shown))
	}
	return out
}

// bashCall matches the end of the script that Claude Code makes of a Bash call.
var bashCall = regexp.MustCompile(`(?s) && eval (.*?)(?: < /dev/null)? && pwd -P >\| \S+$`)

// IsClaudesOwnCommand reports whether a line for the prefix is a hook or an MCP server from Claude
// Code's settings. Whatever is not clearly that is taken for the model's, and runs in the sandbox.
func IsClaudesOwnCommand(script string) bool {
	return os.Getenv("CLAUDE_PROJECT_DIR") != "" && !strings.HasSuffix(os.Getenv("AI_AGENT"), "_agent") && !bashCall.MatchString(script)
}

// readClaudeScript returns the command in a Bash call's script, and the shell for it if that is not bash.
func readClaudeScript(script string) (command, shell string) {
	if first, _, _ := strings.Cut(script, "&&"); strings.Contains(first, "/snapshot-zsh-") {
		shell = "zsh"
	}
	parts := bashCall.FindStringSubmatch(script)
	if parts == nil {
		return script, shell
	}
	command, quoted := strings.CutPrefix(parts[1], "'")
	if quoted {
		command = strings.ReplaceAll(strings.TrimSuffix(command, "'"), `'"'"'`, "'")
	}
	return command, shell
}
