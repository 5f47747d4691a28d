package agentcli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
)

func claudeCode() CLI {
	return CLI{
		Name: "claude", Title: "Claude Code", InstructionFile: "CLAUDE.md",
		Tested: "2.1.358", npmPackage: "@anthropic-ai/claude-code",
		switches: []string{
			"--tools", "--setting-sources", "--settings", "--strict-mcp-config", "--mcp-config", "--allowedTools",
			"--permission-mode", "--append-system-prompt", "--no-chrome", "--print",
		},
		harmless: []string{
			"--model", "--fallback-model", "--effort", "--continue", "-c", "--resume", "-r", "--fork-session", "--session-id", "--name", "-n",
			"--output-format", "--json-schema", "--include-partial-messages", "--verbose", "--max-budget-usd", "--max-turns",
			"--no-session-persistence", "--autocompact", "--ax-screen-reader",
		},
		Remains: []string{
			"Your own CLAUDE.md, with the files that it imports, is sent to the model.",
			"What you type after ! runs on this machine.",
			"Your organisation's managed settings and hooks still apply.",
		},
		lockDown: lockDownClaude,
	}
}

// claudeTools are the built-in tools that stay: sub-agents, which get the same tools, the task
// list, and questions to the user.
const claudeTools = "Agent,TaskCreate,TaskGet,TaskList,TaskUpdate,AskUserQuestion"

// claudeSettings override the user's. Hooks are off because they would run on the host with the
// model's text as input. Denying Read also stops @path in a prompt from attaching a file. An
// isolated sub-agent would get a worktree on the host, or a machine in the cloud.
const claudeSettings = `{
  "disableAllHooks": true,
  "autoMemoryEnabled": false,
  "disableSkillShellExecution": true,
  "permissions": {"deny": ["Read", "Edit", "Write", "Bash", "Agent(isolation:*)"]}
}`

func lockDownClaude(_ context.Context, cli Installed, session Session) (launch, error) {
	servers, err := cli.userServers(session.UserServers, "CLAUDE_CONFIG_DIR", ".claude.json")
	if err != nil {
		return launch{}, err
	}
	for _, server := range session.Servers {
		servers[server.Name] = json.RawMessage(toJSON(struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		}{server.Command[0], server.Command[1:]}))
	}
	var allowed []string
	for name := range servers {
		allowed = append(allowed, "mcp__"+name)
	}
	args := slices.Concat([]string{
		"--tools=" + claudeTools, "--allowedTools=" + strings.Join(allowed, ","), "--strict-mcp-config", "--mcp-config=mcp.json",
		"--setting-sources=user", "--settings=settings.json", "--append-system-prompt-file=instructions.md",
		"--no-chrome", "--permission-mode=manual",
	}, session.Args)
	if session.Task != "" {
		args = append(args, "--print", "--", session.Task)
	}
	return launch{
		args: args,
		// The first skips the question whether to trust the folder, which is hostctl's own. The
		// second keeps it from connecting to an editor, which would add that editor's tools.
		env: []string{"CLAUDE_CODE_SANDBOXED=1", "CLAUDE_CODE_AUTO_CONNECT_IDE=false"},
		files: map[string]string{
			"mcp.json": toJSON(serverList{servers}), "settings.json": claudeSettings, "instructions.md": session.Instructions,
		},
	}, nil
}
