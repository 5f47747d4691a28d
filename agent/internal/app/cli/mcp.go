package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"bulkhead/agent/internal/app/tools"
	"bulkhead/agent/internal/fs/contextscan"
	"bulkhead/agent/internal/vcs/git"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// serverOptions collects the tools, prompts and resources that clients are offered, and the
// hooks that run around each call.
func (a *agent) serverOptions() (mcpserver.Options, error) {
	s := a.settings
	all := a.tools()
	coding := a.codingSet(all)
	standard := coding
	if selection := tools.Selection(s.Tools); !selection.Is(contract.CodingTools) {
		chosen, err := selection.Apply(all)
		if err != nil {
			return mcpserver.Options{}, err
		}
		standard = mcpserver.ToolSet{
			Instructions: a.instructions(), Tools: chosen, Prompts: tools.Prompts(), Resources: a.resources(chosen), Names: tools.Names(),
		}
	}
	options := mcpserver.Options{
		Name:      "bulkhead",
		ToolSet:   standard,
		OtherSets: map[string]mcpserver.ToolSet{contract.CodingTools: coding},

		Mode:     a.mode,
		MaxReply: int(s.MaxReply),
		// JSON's escapes can make a file's content several times as long.
		MaxMessage: max(mcpserver.DefaultMaxMessage, 3*int(s.MaxFileSize)),
		Notices:    a.notices,
		Observe:    a.observeCall,
		Log:        a.log,
	}
	if a.history != nil {
		options.Step = tools.CheckpointCalls(a.history)
	}
	if s.Strict {
		options.Secrets = a.strict
	}
	return options, nil
}

func (a *agent) resources(offered []mcpserver.Tool) []mcpserver.Resource {
	s := a.settings
	return tools.Resources(tools.ServerSettings{
		Roots: a.roots.Dirs(), Mode: a.mode, Shell: s.Shell, RecursiveDelete: s.RecursiveDelete,
		MaxFileSize: int64(s.MaxFileSize), Extensions: s.AllowedExtensions,
	}, offered)
}

// tools returns all tools, in the order in which clients see them.
func (a *agent) tools() []mcpserver.Tool {
	s := a.settings
	client := git.New(a.roots, a.runner, a.sandbox, s.Shell)
	scanner := contextscan.Scanner{
		Roots: a.roots, Within: s.ScanRoots, MaxEntries: s.ScanMaxFiles, MaxTime: time.Duration(s.ScanMaxSeconds * float64(time.Second)),
	}
	thresholds := tools.Thresholds{Memory: int64(s.LowMemoryMB * (1 << 20)), Disk: int64(s.LowDiskMB * (1 << 20)), CPUPercent: s.HighCPUPercent}
	return slices.Concat(
		tools.Files(a.roots, a.files),
		tools.CodingFiles(a.codingRoots, a.files),
		[]mcpserver.Tool{tools.Optimizer(scanner), tools.ResourceLimits(a.guard, s.Roots[0], thresholds)},
		tools.Shell(a.roots, a.runner, a.sandbox, s.Shell),
		tools.Git(client),
		tools.Devout(a.roots, a.files, client),
		tools.Checkpoints(a.roots, a.history),
		tools.Mode(a.mode),
	)
}

// instructions are what the model is told when it connects.
func (a *agent) instructions() string {
	lines := []string{
		"Bulkhead's tools work in: " + listRoots(a.settings.Roots, "those that list_allowed_directories shows") + ". A relative path starts at the first.",
		"File tools do not show .env files or private keys, and do not change .git or the editor's and container's settings, unless the user allows it.",
		a.guard.Summary(),
	}
	if a.settings.Shell {
		lines = append(lines, fmt.Sprintf("shell_exec ends a command after 5 s unless you raise its timeout, and at %d processes. "+
			"Run servers, watchers and anything over a minute with background: true.", a.runner.MaxProcesses()))
	}
	if a.history != nil {
		lines = append(lines, "Changes to files, by tools or commands, can be undone with restore_checkpoint, except in ignored folders; commits too, with git: true.")
	}
	lines = append(lines, "In mcpPlan mode, tools that change anything are refused. A failure starts with a code and says what to do next.")
	return strings.Join(lines, "\n")
}

// listRoots quotes the roots, and puts others in place of any that would push the instructions
// over 2 KB.
func listRoots(roots []string, others string) string {
	var named []string
	room := 600
	for _, root := range roots {
		quoted := strconv.Quote(root)
		if room -= len(quoted) + len(", "); room < 0 {
			named = append(named, others)
			break
		}
		named = append(named, quoted)
	}
	return strings.Join(named, ", ")
}

// notices are added to every reply.
func (a *agent) notices(names fault.Names) (notices []string) {
	if warning := a.guard.Warning(names); warning != "" {
		notices = append(notices, warning)
	}
	if a.proxy != nil {
		notices = append(notices, a.proxy.TakeNotices()...)
	}
	return notices
}
