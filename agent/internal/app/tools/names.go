package tools

import (
	"bulkhead/agent/internal/fs/contextscan"
	"bulkhead/agent/internal/fs/edit"
	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/secrets"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/agent/internal/vcs/git"
	"bulkhead/internal/fault"
)

// Names gives the flag or the tool for each term in the errors of the domain packages.
func Names() fault.Names {
	return fault.Names{
		roots.RootSetting:          "--root",
		roots.StateDirSetting:      "--state-dir",
		roots.HideSetting:          "--hide",
		roots.ReadableSetting:      "--readable",
		secrets.PassSetting:        "--pass-env",
		roots.ProtectSetting:       "--protect",
		roots.ExtensionsSetting:    "--allowed-extensions",
		roots.ListRoots:            "list_allowed_directories",
		roots.ListDirectory:        "directory_tree",
		roots.SearchNames:          "search_files",
		roots.DescribeFile:         "get_file_info",
		roots.RunGit:               "the git tools",
		files.RecursiveSetting:     "--recursive-delete",
		files.MakeDirectory:        "create_directory",
		files.EditFile:             "edit_file",
		edit.SizeSetting:           "--max-file-size",
		edit.AppendText:            "write_file with mode append",
		git.ShellSetting:           "--shell",
		git.StageFiles:             "git_add",
		git.ShowDiff:               "git_diff",
		git.CreateBranch:           "git_checkout_branch",
		git.SwitchToExisting:       "git_checkout_branch with create: false",
		jobs.WithTerminal:          "shell and tty: true",
		jobs.ReadJobs:              "job_output",
		jobs.StopJob:               "job_stop",
		jobs.WriteFile:             "write_file",
		checkpoint.ListSteps:       "list_checkpoints",
		checkpoint.RestoreStep:     "restore_checkpoint",
		checkpoint.WithGit:         "git: true",
		checkpoint.OnlyThisStep:    "only: true",
		checkpoint.SkipConflicts:   "skipConflicts: true",
		resources.Budget:           "--memory-budget",
		memguard.InspectLimits:     "inspect_resource_limits",
		memguard.PacingOffSetting:  "--pace=false",
		memguard.PacingOffArgument: "pace: false",
		sandbox.StopJob:            "job_stop",
		sandbox.ModeSetting:        "--sandbox",
		sandbox.WritableSetting:    "--writable",
		sandbox.CheckProtections:   "`bulkhead doctor`",
		contextscan.WithinSetting:  "--scan-root or CONTEXT_GUARD_ALLOWED_ROOTS",
	}
}
