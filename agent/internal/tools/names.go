package tools

import (
	"bulkhead/agent/fault"
	"bulkhead/agent/internal/bloat"
	"bulkhead/agent/internal/edit"
	"bulkhead/agent/internal/files"
	"bulkhead/agent/internal/roots"
)

// Names gives the flag or the tool for each term in the errors of the domain packages.
func Names() fault.Names {
	return fault.Names{
		roots.RootSetting:       "--root",
		roots.StateDirSetting:   "--state-dir",
		roots.HideSetting:       "--hide",
		roots.ProtectSetting:    "--protect",
		roots.ExtensionsSetting: "--allowed-extensions",
		roots.ListRoots:         "list_allowed_directories",
		roots.ListDirectory:     "directory_tree",
		roots.SearchNames:       "search_files",
		roots.DescribeFile:      "get_file_info",
		files.RecursiveSetting:  "--recursive-delete",
		files.MakeDirectory:     "create_directory",
		files.EditFile:          "edit_file",
		edit.SizeSetting:        "--max-file-size",
		edit.AppendText:         "write_file with mode append",
		bloat.WithinSetting:     "--scan-root or CONTEXT_GUARD_ALLOWED_ROOTS",
	}
}
