package agentcli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
)

func codex() CLI {
	return CLI{
		Name: "codex", Title: "Codex", InstructionFile: "AGENTS.md",
		Tested: "0.177.3", npmPackage: "@openai/codex",
		switches: []string{"--config", "--disable", "--cd", "--no-daemon"},
		harmless: []string{
			"--model", "-m", "--oss", "--local-provider", "--image", "-i", "--last", "--no-alt-screen",
			"--json", "--color", "--output-last-message", "-o", "--output-schema", "--ephemeral",
		},
		Remains: []string{
			"The model keeps apply_patch, which Codex's sandbox lets write nothing and read only hostctl's folder for this run.",
			"The model keeps exec, whose JavaScript can call the other tools and has no files or network.",
			"Your own AGENTS.md, and the descriptions of your skills, are sent to the model.",
			"What you type after ! runs on this machine, and /permissions can lift the sandbox.",
			"Your organisation's managed settings still apply.",
		},
		lockDown: lockDownCodex,
	}
}

// codexSettings override the user's. The usual read-only sandbox is not enough: from
// apply_patch's errors, a model can tell whether any file of the user's holds a given line.
// Sub-agents are off because a role in the user's configuration can give one other settings.
func codexSettings(dir string) []string {
	return []string{
		`default_permissions="bulkhead"`, `permissions.bulkhead.filesystem={":root"="deny",":workspace_roots"={"."="read"}}`,
		`approval_policy="never"`, `agents.enabled=false`, `web_search="disabled"`, `notify=[]`,
		`project_root_markers=[]`, `project_doc_max_bytes=1048576`,
		// Otherwise it asks whether to trust the folder, and saves the answer in the user's configuration.
		fmt.Sprintf(`projects={%s={trust_level="trusted"}}`, toJSON(dir)),
	}
}

// keepsCodexFeature reports whether a feature is known to give the model nothing on the host.
// All others are turned off, so that a later version's new tools are off too.
func keepsCodexFeature(name string) bool {
	return slices.Contains([]string{
		"code_mode_host", "code_mode_host_output_truncation", "code_mode_interrupt", "instant_interrupt",
		"api_key_model_discovery", "secret_auth_storage", "mcp_oauth_refresh_coordination",
		"enable_request_compression", "respect_system_proxy", "system_proxy_fallback", "unbounded_connection_retries", "prevent_idle_sleep",
		"fast_mode", "ultrafast_mode", "reasoning_effort_override", "concurrent_reasoning_summaries",
		"compaction_image_budget", "unified_image_budget", "content_item_kinds", "untrusted_as_tool_output",
	}, name)
}

func lockDownCodex(ctx context.Context, cli Installed, session Session) (launch, error) {
	args, err := codexFeaturesOff(ctx, cli, session.Dir)
	if err != nil {
		return launch{}, err
	}
	servers, err := codexServers(ctx, cli, session, args)
	if err != nil {
		return launch{}, err
	}
	for _, setting := range append(codexSettings(session.Dir), servers) {
		args = append(args, "--config="+setting)
	}
	// Without --cd, a resumed conversation could go back to the folder where it began.
	args = append(args, "--cd="+session.Dir)
	if session.Task == "" {
		args = slices.Concat(args, []string{"--no-daemon"}, session.Args)
	} else {
		args = slices.Concat(args, []string{"exec", "--skip-git-repo-check"}, session.Args, []string{"--", session.Task})
	}
	return launch{args: args, files: map[string]string{"AGENTS.md": session.Instructions}}, nil
}

// codexFeaturesOff returns the flags that turn off every feature that is not kept.
func codexFeaturesOff(ctx context.Context, cli Installed, dir string) ([]string, error) {
	list, err := cli.ask(ctx, dir, "features", "list")
	if err != nil {
		return nil, err
	}
	var flags []string
	required := []string{"shell_tool", "unified_exec", "view_image", "hooks", "plugins", "apps"}
	for line := range strings.Lines(list) {
		// A line has a feature's name, its stage, and whether it is on.
		fields := strings.Fields(line)
		if len(fields) < 3 || fields[1] == "removed" || keepsCodexFeature(fields[0]) {
			continue
		}
		if fields[len(fields)-1] != "false" || slices.Contains(required, fields[0]) {
			flags = append(flags, "--disable="+fields[0])
		}
	}
	for _, name := range required {
		if !slices.Contains(flags, "--disable="+name) {
			return nil, cli.refuse("its feature " + name + " cannot be turned off")
		}
	}
	return flags, nil
}

// codexServers returns the setting that adds the session's servers, and turns off those of the
// user's that are not named. Codex merges it with the user's table and cannot replace that.
func codexServers(ctx context.Context, cli Installed, session Session, featureFlags []string) (string, error) {
	list, err := cli.ask(ctx, session.Dir, slices.Concat(featureFlags, []string{"mcp", "list", "--json"})...)
	if err != nil {
		return "", err
	}
	var listed []struct{ Name string }
	if json.Unmarshal([]byte(list), &listed) != nil {
		return "", cli.refuse("it does not list its MCP servers as JSON")
	}
	const approved = `enabled=true,default_tools_approval_mode="approve"`
	var taken, entries []string
	for _, server := range listed {
		members := "enabled=false"
		if slices.Contains(session.UserServers, server.Name) {
			members = approved
		}
		taken, entries = append(taken, server.Name), append(entries, fmt.Sprintf("%s={%s}", toJSON(server.Name), members))
	}
	for _, name := range session.UserServers {
		if !slices.Contains(taken, name) {
			return "", cli.noSuchServer(name)
		}
	}
	for _, server := range session.Servers {
		for slices.Contains(taken, server.Name) {
			server.Name += "_run"
		}
		// These JSON strings and arrays are also TOML.
		entries = append(entries, fmt.Sprintf("%s={%s,required=true,startup_timeout_sec=60,tool_timeout_sec=3600,command=%s,args=%s,env_vars=%s}",
			server.Name, approved, toJSON(server.Command[0]), toJSON(server.Command[1:]), toJSON(variableNames())))
	}
	return "mcp_servers={" + strings.Join(entries, ",") + "}", nil
}

// variableNames lists this process's variables. Codex gives a server only those that are named,
// and the way to the engine may depend on any of them.
func variableNames() []string {
	names := []string{}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name != "" {
			names = append(names, name)
		}
	}
	return names
}
