package cli

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/tools"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/contract"
	"bulkhead/internal/mcpserver"
)

// withToolSet is withSettings for a command that serves one connection. There `--tools coding`
// is the connection's choice and not a setting, so it does not replace the operator's list of
// allowed tools, or reach a daemon that other clients share.
func withToolSet(cmd *cobra.Command, run func(cmd *cobra.Command, settings config.Settings, set string) error) *cobra.Command {
	var set string
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if config.TakeFlag(cmd.Flags(), "tools", contract.CodingTools) {
			set = contract.CodingTools
		}
	}
	return withSettings(cmd, func(cmd *cobra.Command, settings config.Settings) error { return run(cmd, settings, set) })
}

// codingRunsCommands reports whether the coding set has a shell that can ever be used.
func (a *agent) codingRunsCommands() bool {
	return a.settings.Shell && !a.settings.ReadOnly && tools.Selection(a.settings.Tools).AllowsInCoding("shell")
}

// openCodingRoots makes the view of the roots that the coding set's file tools have. Keeping
// them from what a command can reach would protect nothing.
func (a *agent) openCodingRoots() (err error) {
	if !a.codingRunsCommands() {
		a.codingRoots = a.roots.Relative()
		return nil
	}
	a.codingRoots, err = a.roots.Widen(tempDirs())
	return err
}

func tempDirs() []string {
	dirs := []string{"/tmp"}
	// As in the sandbox, a TMPDIR that holds the home directory is not taken for temporary.
	if dir := filepath.Clean(os.TempDir()); dir != "/tmp" && filepath.IsAbs(dir) && dir != "/" && !roots.Within(dir, os.Getenv("HOME")) {
		dirs = append(dirs, dir)
	}
	return dirs
}

func (a *agent) codingSet(all []mcpserver.Tool) mcpserver.ToolSet {
	s := a.settings
	set := tools.Coding(all, tools.CodingOptions{
		Selection: s.Tools, Commands: a.codingRunsCommands(), SetMode: a.mode.Mode() == mcpserver.Plan && !s.ReadOnly,
	})
	set.Resources = a.resources(set.Tools)
	set.Instructions = "Workspace: " + listRoots(a.roots.Dirs(), "and others") + ". Relative paths start at the first."
	switch {
	case s.ReadOnly:
		set.Instructions += " This server only reads."
	case a.codingRunsCommands():
		set.Instructions += " File tools also read outside it, and write to /tmp."
	}
	if slices.ContainsFunc(set.Tools, func(t mcpserver.Tool) bool { return t.Name == "restore_checkpoint" && t.Listed() }) {
		set.Instructions += " Undo does not cover pushes or ignored folders."
	}
	return set
}
