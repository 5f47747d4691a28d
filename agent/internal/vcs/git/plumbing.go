package git

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/vcs/checkpoint"
)

// RunPlumbing runs git for a restore, with no program that the repository names. It takes no
// lock of the client's, since a tool that holds one may be waiting for the restore.
func (c *Client) RunPlumbing(ctx context.Context, run checkpoint.GitCommand) error {
	repo := repository{
		layout: layout{top: run.Worktree, gitDir: run.GitDir, commonDir: run.CommonDir},
		base:   roots.Path{Abs: cmp.Or(run.Worktree, run.GitDir)},
	}
	s := c.newSession(ctx, Call{Planning: true}, reading, repo)
	if s.trusted = true; !s.installed() {
		return errors.New("git is not installed")
	}
	if err := s.restrict(c.stateOf(run.CommonDir)); err != nil {
		return err
	}
	s.overrides.noTransport = "a restore" // A partial clone would otherwise fetch what it lacks.
	cmd := s.command(run.Args...)
	cmd.Stdin = run.Stdin
	result, err := c.runner.Run(ctx, cmd)
	if err != nil || result.EndedBy == jobs.Exit && result.ExitCode == 0 {
		return err
	}
	message, _, _ := strings.Cut(result.Stderr.String(), "\n")
	return errors.New("git " + run.Args[0] + " failed: " + cmp.Or(message, string(result.EndedBy)))
}
