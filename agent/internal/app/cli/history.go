package cli

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/agent/internal/vcs/git"
	"bulkhead/internal/fault"
)

// openedHistory is what undo, diff and mark work on.
type openedHistory struct {
	*checkpoint.History
	roots *roots.Set
	state statedir.Dir
}

// withHistory makes cmd open the checkpoint store directly, and pass it to run. The store's
// locks make that safe while an agent is running.
func withHistory(cmd *cobra.Command, run func(*cobra.Command, openedHistory) error) *cobra.Command {
	withSettings(cmd, func(cmd *cobra.Command, settings config.Settings) error {
		dir, dirs, err := findHistory(settings)
		if err != nil {
			return err
		}
		set, err := roots.Open(dirs, roots.Policy{StateDir: string(dir)})
		if err != nil {
			return err
		}
		defer set.Close()
		workspace := files.New(set, files.Options{MaxFileSize: int64(settings.MaxFileSize), StateDir: string(dir)})
		linked := git.LinkedDirs(set)
		box := sandbox.New(sandbox.Policy{Mode: settings.Sandbox, Roots: set.Dirs(), Writable: linked, State: string(dir)})
		runner, err := jobs.New(jobs.Options{Sandbox: box, Log: logger(settings.LogLevel)})
		if err != nil {
			return err
		}
		defer runner.Close()
		history := checkpoint.New(set, workspace, checkpoint.Options{
			StateDir: string(dir), MaxFileSize: int64(settings.MaxFileSize), ShowHidden: true, Log: logger(settings.LogLevel),
			GitDirs: linked, AnyAbandoned: abandonedJobsCheck(dir), Masker: maskerFor(cmd.Context(), settings, dir, dirs),
			RunGit: git.New(set, runner, box, false).RunPlumbing, Names: fault.Names{checkpoint.WithGit: "--git"},
		})
		defer history.Close()
		return run(cmd, openedHistory{history, set, dir})
	}, "root", "state-dir")
	cmd.Flags().Lookup("root").Usage = "A `DIR` in the workspace (default: the current directory, else the daemon's workspace)"
	return cmd
}

// findHistory returns the state directory and the roots of the workspace to undo in. If this
// process is root, it switches to the owner of the daemon's state directory.
func findHistory(settings config.Settings) (statedir.Dir, []string, error) {
	target := "."
	if len(settings.Roots) > 0 {
		target = settings.Roots[0]
	}
	target, err := filepath.Abs(target)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		return "", nil, fault.New(fault.NotFound, "cannot find the workspace: %w", err).Next("Name it with --root.")
	}
	// Root's own `bulkhead stdio` keeps its state apart from the daemon's.
	own, _ := userStateDir(settings) // If this fails, becomeDaemonUser reports it below.
	if shared, ok := sharedStateDir(settings); ok && shared != own && !daemon.Running(shared) {
		if dirs := checkpoint.Find(string(own), target); dirs != nil {
			return own, dirs, nil
		}
	}
	dir, err := becomeDaemonUser(settings)
	if err != nil {
		return "", nil, err
	}
	dirs := checkpoint.Find(string(dir), target)
	if dirs == nil && len(settings.Roots) == 0 && daemon.Running(dir) {
		status, err := daemon.QueryStatus(dir)
		if err != nil {
			return "", nil, err
		}
		target = cmp.Or(status.Roots...)
		dirs = checkpoint.Find(string(dir), target)
	}
	if dirs == nil {
		return "", nil, fault.New(fault.NotFound, "there are no checkpoints for %s in %s", target, dir).
			Next("If a tool has changed files, run this in its workspace, with the --state-dir that the agent was given.")
	}
	return dir, dirs, dir.Prepare()
}
