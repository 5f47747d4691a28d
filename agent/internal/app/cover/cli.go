package cover

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// CLI describes one of the programs that can be covered.
type CLI struct {
	// Name is its command, and Title is its name in a sentence.
	Name, Title string

	// systemFile holds settings that apply to every user, and that a user cannot override.
	systemFile string
	// systemSettings returns that file's content, for the agent at a path.
	systemSettings func(agent string) string
	// projectFiles are the files and folders in which a project can make the CLI run a program.
	projectFiles []string
	// translate fills in what a tool call is about to touch. It reports false for a tool that needs no cover.
	translate func(event, *request) bool
	// respond returns what the hook prints when the daemon has let the call through, if anything.
	respond func(c Client, e event, r request, answer reply) hookOutput
}

// All returns the CLIs that can be covered.
func All() []CLI { return []CLI{claudeCode(), codex(), geminiCLI()} }

// Named returns the CLI that has this command.
func Named(name string) (CLI, error) {
	if i := slices.IndexFunc(All(), func(c CLI) bool { return c.Name == name }); i >= 0 {
		return All()[i], nil
	}
	return CLI{}, fault.New(fault.InvalidArgument, "%q is not a CLI that Bulkhead can cover", name).Next("Give claude, codex or gemini.")
}

// Install covers the CLI for every user of the container, however it is started.
func (c CLI) Install(agent string) error {
	existing, err := os.ReadFile(c.systemFile)
	if err == nil && !strings.Contains(text.Decode(existing), filepath.Base(agent)) {
		return fault.New(fault.InvalidSetting, "%s holds other settings, which would be lost", c.systemFile).Next("Move them to the user's own settings, and remove the file.")
	}
	if err = os.MkdirAll(filepath.Dir(c.systemFile), 0o755); err == nil {
		err = linkHelpers(filepath.Dir(agent), agent)
	}
	if err == nil {
		err = os.WriteFile(c.systemFile, []byte(c.systemSettings(agent)), 0o644)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fault.New(fault.Denied, "the cover of %s cannot be installed: %w", c.Title, err).Next(`Run this as root, or give the feature the option "wrap": %q.`, c.Name)
	}
	return err
}

// Installed reports whether Install has been run for the agent at a path.
func (c CLI) Installed(agent string) bool {
	existing, err := os.ReadFile(c.systemFile)
	return err == nil && string(existing) == c.systemSettings(agent)
}

// Claude Code takes these two programs by their paths alone, so the agent has a name for each.
const (
	// PrefixName runs what Claude Code would give to a shell.
	PrefixName = "bulkhead-claude-shell"
	// StartName is run by Claude Code before it reads a project's settings.
	StartName = "bulkhead-claude-start"
)

func linkHelpers(dir, agent string) error {
	for _, name := range []string{PrefixName, StartName} {
		link := filepath.Join(dir, name)
		if target, _ := os.Readlink(link); target == agent {
			continue
		}
		_ = os.Remove(link) // If it stays, Symlink fails.
		if err := os.Symlink(agent, link); err != nil {
			return err
		}
	}
	return nil
}

// hookGroup and hook are how all three CLIs declare hooks.
type (
	hookGroup struct {
		Matcher string `json:"matcher,omitempty"`
		Hooks   []hook `json:"hooks"`
	}
	hook struct {
		Type    string   `json:"type"`
		Command string   `json:"command"`
		Args    []string `json:"args,omitempty"`
	}
)

// toJSON encodes strings, raw JSON and structs of them, which cannot fail.
func toJSON[T any](value T) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}
