package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"bulkhead/agent/contract"
	"bulkhead/agent/internal/config"
	"bulkhead/agent/internal/daemon"
	"bulkhead/agent/internal/state"
	"bulkhead/agent/internal/tools"
	"bulkhead/agent/mcpserver"
)

// agent is the domain packages, wired into one server.
type agent struct {
	settings config.Settings
	state    state.Dir
	log      *slog.Logger
	mode     *mcpserver.Switch

	fileParts
	memoryParts
	commandParts
	undoParts
	watchParts

	// Each wire method adds to these.
	options      mcpserver.Options
	instructions []string
	closers      []func()

	server *mcpserver.Server
}

// openAgent wires an agent for a foreground command, whose mode lives in memory.
func openAgent(ctx context.Context, settings config.Settings) (*agent, error) {
	settings, err := settings.WithRoots()
	if err != nil {
		return nil, err
	}
	dir, err := state.Locate(settings.StateDir, contract.StateVolume)
	if err != nil {
		return nil, err
	}
	return wire(ctx, settings, dir, mcpserver.NewSwitch(mcpserver.Mode(settings.Mode), settings.ReadOnly, nil))
}

func wire(ctx context.Context, settings config.Settings, dir state.Dir, mode *mcpserver.Switch) (*agent, error) {
	if os.Getenv("GOMEMLIMIT") == "" {
		keepHeapSmall()
	}
	if err := dir.Prepare(); err != nil {
		return nil, err
	}
	a := &agent{settings: settings, state: dir, log: logger(settings.LogLevel), mode: mode}
	a.options = mcpserver.Options{
		Name:     "bulkhead",
		Mode:     mode,
		MaxReply: int(settings.MaxReply),
		// JSON's escapes can make a file's content several times as long.
		MaxMessage: max(mcpserver.DefaultMaxMessage, 3*int(settings.MaxFileSize)),
		Log:        a.log,
	}
	a.instruct("Bulkhead's tools work in: %s. A relative path starts at the first.", summarize(settings.Roots))

	for _, part := range []func(context.Context) error{a.wireFiles, a.wireMemory, a.wireCommands, a.wireGit, a.wireUndo, a.wireWatch, a.wireServer} {
		if err := part(ctx); err != nil {
			a.close()
			return nil, err
		}
	}
	return a, nil
}

func (a *agent) wireServer(context.Context) (err error) {
	a.add(tools.Mode(a.mode)...)
	if a.options.Tools, err = tools.Select(a.options.Tools, a.settings.Tools); err != nil {
		return err
	}
	a.options.Prompts = tools.Prompts()
	a.options.Resources = tools.Library(tools.Setup{
		Roots: a.roots.Dirs(), Mode: a.mode, Shell: a.settings.Shell, RecursiveDelete: a.settings.RecursiveDelete,
		MaxFileSize: int64(a.settings.MaxFileSize), Extensions: a.settings.AllowedExtensions,
	}, a.options.Tools)
	a.instruct("In mcpPlan mode, tools that change anything are refused. A failure starts with a code and says what to do next.")
	a.options.Instructions = strings.Join(a.instructions, "\n")
	a.server = mcpserver.New(a.options)
	return nil
}

func (a *agent) add(tools ...mcpserver.Tool) { a.options.Tools = append(a.options.Tools, tools...) }

// instruct adds a line to what the model is told when it connects.
func (a *agent) instruct(format string, args ...any) {
	a.instructions = append(a.instructions, fmt.Sprintf(format, args...))
}

func (a *agent) onClose(closer func()) { a.closers = append(a.closers, closer) }

func (a *agent) close() {
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
}

// summarize names as many roots as leave the instructions under 2 KB.
func summarize(roots []string) string {
	var named []string
	room := 600
	for _, root := range roots {
		quoted := fmt.Sprintf("%q", root)
		if room -= len(quoted) + len(", "); room < 0 {
			named = append(named, "those that list_allowed_directories shows")
			break
		}
		named = append(named, quoted)
	}
	return strings.Join(named, ", ")
}

// httpToken gives the token that HTTP needs, which is empty with --no-auth.
func httpToken(settings config.Settings, dir state.Dir) (string, error) {
	switch {
	case settings.NoAuth:
		return "", nil
	case settings.Token != "":
		return settings.Token, nil
	default:
		return mcpserver.TokenFile(dir.Join(daemon.TokenFile)).Load()
	}
}

func (a *agent) httpOptions() mcpserver.HTTPOptions {
	return mcpserver.HTTPOptions{
		Token:        func() (string, error) { return httpToken(a.settings, a.state) },
		NoAuth:       a.settings.NoAuth,
		TokenHelp:    "Run `bulkhead url` where the agent runs, and use the URL that it prints.",
		AllowOrigins: a.settings.AllowOrigins,
		REST:         &mcpserver.RESTOptions{DataTools: []string{"shell_exec"}},
		Wrap:         a.pages,
	}
}
