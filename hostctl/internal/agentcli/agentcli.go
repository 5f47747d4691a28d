// Package agentcli starts Claude Code, Codex or Gemini CLI on the host, locked down so that its
// model has only the tools of the MCP servers that it is given. The CLI runs in a folder that
// hostctl fills, so nothing in a project configures it. The user's own configuration is read, for
// their login and their choice of model, and is never edited.
package agentcli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// CLI describes one of the programs that can be locked down.
type CLI struct {
	// Name is its command, and Title is its name in a sentence.
	Name, Title string
	// InstructionFile is the file in which a project instructs it.
	InstructionFile string
	// Remains says, a sentence each, what the lock-down does not remove.
	Remains []string
	// Tested is the version on which the lock-down is tested. Older ones are refused.
	Tested string

	npmPackage string
	// switches are the flags that the lock-down relies on, which --help must list.
	switches []string
	// slowToStart means that asking for its version takes seconds, so the answer is cached.
	slowToStart bool
	// harmless are the flags that a user may add. Any other could undo the lock-down.
	harmless []string
	lockDown func(context.Context, Installed, Session) (launch, error)
}

// All returns the CLIs that can be locked down.
func All() []CLI { return []CLI{claudeCode(), codex(), geminiCLI()} }

// Names returns the commands of All.
func Names() []string {
	var names []string
	for _, cli := range All() {
		names = append(names, cli.Name)
	}
	return names
}

// Named returns the CLI that has this command.
func Named(name string) (CLI, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return All()[i], nil
	}
	return CLI{}, fault.New(fault.InvalidArgument, "%q is not a CLI that hostctl can lock down", name).Next("Give one of %s.", strings.Join(Names(), ", "))
}

// CheckArgs refuses the user's arguments for the CLI unless every flag among them is known to be harmless.
func (c CLI) CheckArgs(args []string) error {
	for _, arg := range args {
		if flag, _, _ := strings.Cut(arg, "="); strings.HasPrefix(arg, "-") && !slices.Contains(c.harmless, flag) {
			return fault.New(fault.InvalidArgument, "%q is not passed on to %s, because it could undo the lock-down", flag, c.Title).
				Next("Use only %s.", strings.Join(c.harmless, ", "))
		}
	}
	return nil
}

// Server is an MCP server that the CLI starts, and whose tools need no approval.
type Server struct {
	Name    string
	Command []string
}

// Session is one run of a CLI.
type Session struct {
	// Dir is an empty folder that no container can write to. A CLI finds earlier conversations by its path.
	Dir     string
	Servers []Server
	// UserServers names the user's own MCP servers that stay on.
	UserServers []string
	// Instructions reach the model as plain text.
	Instructions string
	// Task makes the run unattended.
	Task string
	// Args have passed CheckArgs.
	Args []string
}

// launch is how a CLI is started. Its files are keyed by their paths from Session.Dir.
type launch struct {
	args, env []string
	files     map[string]string
}

// Prepare fills the session's folder, and returns the call that starts the CLI there.
func (i Installed) Prepare(ctx context.Context, session Session) (program.Call, error) {
	// Each CLI takes the repository around its folder for the project, and a home directory can be
	// one. The search ends at this file, which git cannot open.
	if err := writeFile(session.Dir, ".git", "This is not a repository.\n"); err != nil {
		return program.Call{}, err
	}
	launch, err := i.lockDown(ctx, i, session)
	if err != nil {
		return program.Call{}, err
	}
	for name, content := range launch.files {
		if err := writeFile(session.Dir, name, content); err != nil {
			return program.Call{}, err
		}
	}
	return program.Call{Path: i.Path, Args: launch.args, Dir: session.Dir, Env: launch.env}, nil
}

func writeFile(dir, name, content string) error {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// toJSON encodes strings and structs of them, which cannot fail.
func toJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
