package agentcli

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

func geminiCLI() CLI {
	return CLI{
		Name: "gemini", Title: "Gemini CLI", InstructionFile: "GEMINI.md",
		Tested: "0.72.0", npmPackage: "@google/gemini-cli", slowToStart: true,
		switches: []string{"--admin-policy", "--allowed-mcp-server-names", "--extensions", "--approval-mode", "--prompt"},
		harmless: []string{"--model", "-m", "--resume", "-r", "--session-id", "--prompt-interactive", "-i", "--output-format", "-o", "--screen-reader"},
		Remains: []string{
			"Your own GEMINI.md, with the files that it imports, is sent to the model.",
			"If your settings have context.includeDirectories, @path in a prompt attaches files from those folders.",
			"What you type after ! runs on this machine.",
			"Your organisation's system settings and policies still apply, and can turn tools back on.",
		},
		lockDown: lockDownGemini,
	}
}

// geminiSettings are the settings of the session's folder, which override the user's. System
// settings would do that too, but Gemini CLI skips that file unless root owns it.
const geminiSettings = `{
  "mcpServers": %s,
  "mcp": {"serverCommand": ""},
  "tools": {"core": [], "discoveryCommand": "", "callCommand": "", "sandbox": false},
  "hooksConfig": {"enabled": false},
  "skills": {"enabled": false},
  "ide": {"enabled": false},
  "experimental": {"enableAgents": false, "autoMemory": false},
  "general": {"checkpointing": {"enabled": false}, "plan": {"enabled": false}},
  "context": {"fileName": ["GEMINI.md"], "includeDirectoryTree": false, "loadMemoryFromIncludeDirectories": false},
  "advanced": {"ignoreLocalEnv": true}
}`

// The policy outranks the user's own. It denies every tool, and then allows those of each server.
const (
	geminiDenyAll = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 900\n"
	geminiAllow   = "\n[[rule]]\nmcpName = %s\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 999\n"
)

type geminiServer struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Trust   bool              `json:"trust"`
}

// geminiImport matches what Gemini CLI would replace with the content of a file.
var geminiImport = regexp.MustCompile(`(^|\s)@`)

func lockDownGemini(_ context.Context, cli Installed, session Session) (launch, error) {
	if _, err := cli.userServers(session.UserServers, "GEMINI_CLI_HOME", ".gemini/settings.json"); err != nil {
		return launch{}, err
	}
	// Gemini CLI withholds from a server the variables whose names suggest a secret.
	env := map[string]string{}
	for _, name := range []string{"DOCKER_CERT_PATH", "SSH_AUTH_SOCK"} {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	servers, names, policy := map[string]geminiServer{}, slices.Clone(session.UserServers), geminiDenyAll
	for _, server := range session.Servers {
		servers[server.Name] = geminiServer{server.Command[0], server.Command[1:], env, true}
		names = append(names, server.Name)
	}
	for _, name := range names {
		policy += fmt.Sprintf(geminiAllow, toJSON(name))
	}
	start := launch{
		args: slices.Concat([]string{
			"--admin-policy=policy.toml", "--allowed-mcp-server-names=" + strings.Join(names, ","), "--extensions=none", "--approval-mode=default",
		}, session.Args),
		// The settings of a folder are loaded only if it is trusted.
		env: []string{"GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_RESTRICTED_MODE=false", "GEMINI_SANDBOX=false"},
		files: map[string]string{
			".gemini/settings.json": fmt.Sprintf(geminiSettings, toJSON(servers)),
			"policy.toml":           policy,
			"GEMINI.md":             geminiImport.ReplaceAllString(session.Instructions, `$1\@`),
		},
	}
	if session.Task != "" {
		start.args = append(start.args, "--prompt="+session.Task)
	}
	return start, nil
}
