package cli

import (
	"context"
	"slices"
	"time"

	"bulkhead/agent/internal/bloat"
	"bulkhead/agent/internal/files"
	"bulkhead/agent/internal/roots"
	"bulkhead/agent/internal/tools"
)

type fileParts struct {
	roots *roots.Set
	files *files.Workspace
}

func (a *agent) wireFiles(context.Context) (err error) {
	s := a.settings
	policy := roots.Policy{Hide: s.Hide, Protect: s.Protect, StateDir: string(a.state)}
	if !slices.Contains(s.AllowedExtensions, "all") {
		policy.Extensions = s.AllowedExtensions
	}
	if a.roots, err = roots.Open(s.Roots, policy); err != nil {
		return err
	}
	a.onClose(func() { _ = a.roots.Close() }) // They were only read.

	a.files = files.New(a.roots, files.Options{MaxFileSize: int64(s.MaxFileSize), RecursiveDelete: s.RecursiveDelete, StateDir: string(a.state)})
	for _, rescue := range a.files.Rescues() {
		a.log.Warn("a write in place was interrupted; check the file, then delete the copy's directory", "file", rescue.Path, "old_content", rescue.Copy)
	}

	a.add(tools.Files(a.roots, a.files)...)
	a.add(tools.Optimizer(bloat.Scanner{
		Roots: a.roots, Within: s.ScanRoots, MaxEntries: s.ScanMaxFiles, MaxTime: time.Duration(s.ScanMaxSeconds * float64(time.Second)),
	}))
	a.instruct("File tools do not show .env files or private keys, and do not change .git or the editor's and container's settings, unless the user allows it.")
	return nil
}
