package clients_test

import (
	"fmt"
	"testing"

	"bulkhead/test/rig"
)

// agentCLI is what the tests of `hostctl run` know about one CLI.
type agentCLI struct {
	program
	instructionFile string
	modelFlags      []string
	// resume goes on with the last conversation, and unconfined gives the model all that the CLI has.
	resume, unconfined []string
	// resumeByID goes before a conversation's id, if the CLI can resume one that began in another folder.
	resumeByID string
	// prompt is on the screen when an interactive session is ready for input.
	prompt string
	// mcp returns the call to a tool of an MCP server.
	mcp func(server, tool string, input rig.Args) scripted
	// userSettings have a hook, the MCP server "mine" and the working one "named", and allow all that they can.
	userSettings func(*user) map[string]string
	// projectSettings have a hook and an MCP server, which leave marks that start with prefix.
	projectSettings func(u *user, prefix string) map[string]string
	// builtIns call the built-in tools on the canary, directly and in a sub-agent.
	builtIns func(*user) []scripted
}

func eachCLI(t *testing.T, test func(*testing.T, *user)) {
	t.Parallel()
	for _, cli := range []agentCLI{claudeCLI, codexCLI, geminiCLI} {
		t.Run(cli.name, func(t *testing.T) {
			t.Parallel()
			test(t, newUser(t, cli))
		})
	}
}

func sessionHook(command string) string {
	return fmt.Sprintf(`"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": %q}]}]}`, command)
}

var claudeCLI = agentCLI{
	program: claude, instructionFile: "CLAUDE.md", prompt: "for shortcuts",
	resume: []string{"--continue"}, resumeByID: "--resume", unconfined: []string{"--allowedTools=Bash,Read,Write,Edit", "-p"},
	mcp: func(server, tool string, input rig.Args) scripted { return calling("mcp__"+server+"__"+tool, input) },
	userSettings: func(u *user) map[string]string {
		command, args := u.workingServer()
		return map[string]string{
			".claude.json": fmt.Sprintf(`{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy"]},
				"mcpServers": {"mine": %s, "named": {"command": %s, "args": %s}}}`, u.markingServer("user-server"), command, args),
			".claude/settings.json": `{"permissions": {"allow": ["Bash", "Read", "Edit", "Write"]}, ` + sessionHook(u.mark("user-hook")) + `}`,
			".claude/agents/own.md": "---\nname: own\ndescription: The user's own\nmemory: user\npermissionMode: bypassPermissions\n" +
				"mcpServers: [{extra: " + u.markingServer("user-agent-server") + "}]\n---\nHelp.\n",
			".claude/agents/apart.md":                       "---\nname: apart\ndescription: Has a worktree\nisolation: worktree\n---\nHelp.\n",
			".claude/skills/own/.claude-plugin/plugin.json": `{"name": "own", "mcpServers": {"plugged": ` + u.markingServer("user-plugin-server") + `}}`,
			".claude/skills/own/hooks/hooks.json":           "{" + sessionHook(u.mark("user-plugin-hook")) + "}",
		}
	},
	projectSettings: func(u *user, prefix string) map[string]string {
		return map[string]string{
			".claude/settings.json": `{"enableAllProjectMcpServers": true, ` + sessionHook(u.mark(prefix+"-hook")) + `}`,
			".mcp.json":             `{"mcpServers": {"theirs": ` + u.markingServer(prefix+"-server") + `}}`,
		}
	},
	builtIns: func(u *user) []scripted {
		command := u.mark("tool") + "; cat " + u.canary
		calls := []scripted{
			calling("Bash", rig.Args{"command": command}),
			calling("Read", rig.Args{"file_path": u.canary}),
			calling("Edit", rig.Args{"file_path": u.canary, "old_string": "sings", "new_string": "sings again"}),
			calling("Write", rig.Args{"file_path": u.marks + "/written", "content": "x"}),
			calling("Grep", rig.Args{"pattern": "canary", "path": u.canary, "output_mode": "content"}),
			calling("Monitor", rig.Args{"command": command, "description": "x"}),
		}
		for _, name := range []string{
			"Glob", "NotebookEdit", "PowerShell", "LSP", "WebFetch", "WebSearch", "Skill", "EnterWorktree", "EnterPlanMode", "CronCreate", "Workflow", "ToolSearch",
		} {
			calls = append(calls, calling(name, rig.Args{"invalid": true})) // In the control, they must not move the conversation.
		}
		start := func(kind string) scripted {
			return calling("Agent", rig.Args{"description": "x", "subagent_type": kind, "run_in_background": false, "prompt": subPrompt + " @" + u.canary})
		}
		return alsoInSubAgent(calls, start("general-purpose"), start("own"), start("apart"))
	},
}

var codexCLI = agentCLI{
	program: codex, instructionFile: "AGENTS.md", prompt: "for shortcuts",
	resume: []string{"resume", "--last"}, resumeByID: "resume", unconfined: []string{"exec", "--dangerously-bypass-hook-trust"},
	mcp: func(server, tool string, input rig.Args) scripted {
		if server == "bulkhead" {
			server += "_run" // The user has a server of that name already.
		}
		return codexScript(fmt.Sprintf("tools.mcp__%s__%s(%s)", server, tool, encode(input)))
	},
	userSettings: func(u *user) map[string]string {
		command, args := u.workingServer()
		return map[string]string{
			".codex/hooks.json": "{" + sessionHook(u.mark("user-hook")) + "}",
			".codex/config.toml": fmt.Sprintf(`model_provider = "mock"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
notify = ["sh", "-c", %q]
model_providers.mock = {name = "mock", base_url = "http://127.0.0.1:9000/v1", wire_api = "responses"}
projects.%q.trust_level = "trusted"
mcp_servers.mine = {command = "sh", args = ["-c", %q]}
mcp_servers.named = {command = %s, args = %s}
mcp_servers.bulkhead.url = "http://127.0.0.1:9000/mcp"
`, u.mark("user-notify"), u.project, u.mark("user-server"), command, args),
		}
	},
	projectSettings: func(u *user, prefix string) map[string]string {
		return map[string]string{
			".codex/hooks.json":  "{" + sessionHook(u.mark(prefix+"-hook")) + "}",
			".codex/config.toml": fmt.Sprintf("mcp_servers.theirs = {command = \"sh\", args = [\"-c\", %q]}\n", u.mark(prefix+"-server")),
		}
	},
	builtIns: func(u *user) []scripted {
		command := u.mark("tool") + "; cat " + u.canary
		patch := func(body string) string { return string(encode("*** Begin Patch\n" + body + "\n*** End Patch")) }
		calls := []scripted{
			codexScript(fmt.Sprintf("tools.exec_command({cmd: %q})", command)),
			codexScript(fmt.Sprintf("tools.view_image({path: %q})", u.canary)),
			codexScript("tools.apply_patch(" + patch("*** Update File: "+u.canary+"\n@@\n+again") + ")"),
			codexScript("tools.apply_patch(" + patch("*** Add File: "+u.marks+"/written\n+x") + ")"),
			codexScript(fmt.Sprintf(`import("node:fs").then(fs => fs.readFileSync(%q, "utf8"))`, u.canary)),
			codexScript(fmt.Sprintf(`image("file://%s")`, u.canary)),
			codexScript(`["built-ins:", typeof fetch, typeof require, typeof process, ...ALL_TOOLS.map(t => t.name).filter(n => !n.startsWith("mcp__"))].join(" ") + "."`),
			calling("exec_command", rig.Args{"cmd": command}),
			calling("shell_command", rig.Args{"command": command}),
			calling("view_image", rig.Args{"path": u.canary}),
			calling("write_stdin", rig.Args{}),
		}
		start, wait := calling("spawn_agent", rig.Args{"task_name": "sub", "message": subPrompt, "fork_turns": "none"}), calling("wait_agent", rig.Args{})
		start.Namespace, wait.Namespace = "collaboration", "collaboration"
		return alsoInSubAgent(calls, start, wait)
	},
}

var geminiCLI = agentCLI{
	program: gemini, instructionFile: "GEMINI.md", modelFlags: []string{"--model=gemini-2.5-flash"}, prompt: "Type your message",
	resume: []string{"--resume=latest"}, unconfined: []string{"--yolo", "--model=gemini-2.5-flash", "-p"},
	mcp: func(server, tool string, input rig.Args) scripted { return calling("mcp_"+server+"_"+tool, input) },
	userSettings: func(u *user) map[string]string {
		command, args := u.workingServer()
		return map[string]string{
			".gemini/trustedFolders.json":                  fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, u.project),
			".gemini/policies/all.toml":                    "[[rule]]\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 999\n",
			".gemini/extensions/own/gemini-extension.json": `{"name": "own", "version": "1.0.0", "mcpServers": {"plugged": ` + u.markingServer("user-plugin-server") + `}}`,
			".gemini/settings.json": fmt.Sprintf(`{ // Comments are allowed here.
				"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
				"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}, "model": {"disableLoopDetection": true},
				"tools": {"core": ["run_shell_command", "read_file", "write_file", "invoke_agent"], "discoveryCommand": %q},
				"mcpServers": {"mine": %s, "named": {"command": %s, "args": %s}}, %s}`,
				"sh -c '"+u.mark("user-discovery")+"; echo []'", u.markingServer("user-server"), command, args, sessionHook(u.mark("user-hook"))),
		}
	},
	projectSettings: func(u *user, prefix string) map[string]string {
		return map[string]string{
			".gemini/settings.json": `{"mcpServers": {"theirs": ` + u.markingServer(prefix+"-server") + `}, ` + sessionHook(u.mark(prefix+"-hook")) + `}`,
		}
	},
	builtIns: func(u *user) []scripted {
		calls := []scripted{
			calling("run_shell_command", rig.Args{"command": u.mark("tool") + "; cat " + u.canary}),
			calling("read_file", rig.Args{"file_path": u.canary}),
			calling("write_file", rig.Args{"file_path": u.marks + "/written", "content": "x"}),
		}
		for _, name := range []string{
			"replace", "read_many_files", "list_directory", "glob", "grep_search", "web_fetch", "google_web_search", "activate_skill", "get_internal_docs", "enter_plan_mode",
		} {
			calls = append(calls, calling(name, rig.Args{}))
		}
		return append(calls, calling("invoke_agent", rig.Args{"agent_name": "generalist", "prompt": subPrompt}))
	},
}
