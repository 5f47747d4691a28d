package cli

import (
	"context"

	"bulkhead/agent/internal/git"
	"bulkhead/agent/internal/tools"
)

func (a *agent) wireGit(context.Context) error {
	client := git.New(a.roots, a.runner, a.sandbox, a.settings.Shell)
	a.add(tools.Git(client)...)
	a.add(tools.Devout(a.roots, a.files, client)...)
	return nil
}
