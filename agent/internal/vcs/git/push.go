package git

import (
	"context"
	"slices"
	"strings"

	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
)

// Push pushes the current branch to the branch of the same name, which becomes its upstream.
func (c *Client) Push(ctx context.Context, call Call, remote string) (Output, error) {
	return c.inRepository(ctx, call, writing, func(s *session) (string, error) {
		if err := s.checkRemote(remote); err != nil {
			return "", err
		}
		options, err := s.receiveOptions(remote)
		if err != nil {
			return "", err
		}
		head, _ := s.query("symbolic-ref", "--quiet", "HEAD")
		ref := strings.TrimSpace(head)
		if ref == "" {
			return "", fault.New(Refused, "no branch is checked out").Next("Make one with %s, and push that.", CreateBranch)
		}
		if upstream, _ := s.query("config", "branch."+strings.TrimPrefix(ref, "refs/heads/")+".merge"); upstream != head {
			options = append(options, "--set-upstream")
		}
		// With an explicit refspec, no setting can force the push or add branches to it.
		target := []string{"--", remote, ref + ":" + ref}
		s.noteSkippedHooks("pre-push")
		defer checkpoint.Watch(ctx, "git push")()
		return s.withState(s.run(slices.Concat([]string{"push"}, options, target)...))
	})
}

// receiveOptions returns the options that keep a local remote from running the programs that it names.
func (s *session) receiveOptions(remote string) ([]string, error) {
	if !s.restricted {
		return nil, nil
	}
	listing, err := s.query("remote", "get-url", "--push", "--all", "--", remote)
	if err != nil {
		return nil, err
	}
	urls := strings.Split(strings.TrimSuffix(listing, "\n"), "\n")
	if !slices.ContainsFunc(urls, func(url string) bool { _, local := localPath(url); return local }) {
		return nil, nil
	}
	path, _ := localPath(urls[0])
	if len(urls) > 1 || strings.HasPrefix(path, "~") {
		return nil, fault.New(Refused, "with the shell off, a local remote must be one plain path").Next("Ask the user to change the remote, or to start the agent with %s.", ShellSetting)
	}
	// Updating the remote's working tree would run its filters, and its submodules'.
	theirs := overrides{settings: append(alwaysOff(), "receive.denyCurrentBranch=refuse", "receive.autogc=false")}
	for _, suffix := range []string{"/.git", "", ".git/.git", ".git"} { // git tries each of these
		gitDir := absolute(s.top, path) + suffix
		if !exists(gitDir) {
			continue
		}
		settings, err := s.listSettings("--git-dir=" + gitDir)
		if err == nil {
			err = theirs.add(settings, writing)
		}
		if err != nil {
			return nil, err
		}
	}
	return []string{"--receive-pack=" + gitCommandLine("receive-pack", theirs.settings)}, nil
}
