package cli

import (
	"context"

	"bulkhead/agent/internal/git"
	"bulkhead/agent/internal/tools"
)

func (a *agent) wireGit(context.Context) error {
	// Resolved now, before any command could rewrite a pointer.
	a.sandbox.Allow(git.LinkedDirs(a.roots)...)
	client := git.New(a.roots, a.runner, a.settings.Shell)
	a.add(tools.Git(client)...)
	a.add(tools.Devout(a.roots, a.files, client)...)
	return nil
}
