package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/agent/internal/checkpoint"
)

// Pull rebases the current branch on a remote's branch, or on its upstream if
// branch is empty. A rebase that does not finish is aborted.
func (c *Client) Pull(ctx context.Context, call Call, remote, branch string) (Output, error) {
	args := []string{"pull", "--rebase", "--no-autostash", "--no-stat", "--", remote}
	if branch != "" {
		if err := checkName("branch", branch); err != nil {
			return Output{}, err
		}
		args = append(args, branch)
	}
	return c.within(ctx, call, writing, func(s *session) (string, error) {
		if err := s.checkRemote(remote); err != nil {
			return "", err
		}
		if err := s.needWhole("a pull"); err != nil {
			return "", err
		}
		if operation := s.unfinished(); operation != "" {
			return "", fault.New(Refused, "a %s is in progress", operation).Next("Finish or abort it first.")
		}
		s.noteHooks("pre-rebase", "post-merge", "post-rewrite")
		defer checkpoint.Watch(ctx, "git pull")()
		text, err := s.run(args...)
		if err != nil && s.unfinished() != "" {
			err = s.abortRebase(err)
		}
		return s.withState(text, err)
	})
}

func (s *session) abortRebase(cause error) error {
	s.ctx = context.WithoutCancel(s.ctx) // a cancelled pull is put back too
	listing, _ := s.query("diff", "--name-only", "--diff-filter=U", "-z")
	if _, err := s.run("rebase", "--abort"); err != nil {
		return fault.New(Failed, "the pull stopped in a rebase that could not be aborted: %w", err).Next("Ask the user to run `git rebase --abort`.")
	}
	conflicts := splitNUL(listing)
	if len(conflicts) == 0 {
		s.notice("The rebase was aborted, so the branch is as it was.")
		return cause
	}
	for i, name := range conflicts {
		if s.isHidden(name) {
			conflicts[i] = "a hidden file"
		}
	}
	return fault.New(Conflict, "the pull conflicts with local commits in: %s", strings.Join(conflicts, ", ")).
		Next("It was aborted, so the branch and the files are as they were. git_diff with ref HEAD...FETCH_HEAD shows their side; push to a new branch, or rebase in a shell.")
}

// Push pushes the current branch, and sets its upstream if it has none.
func (c *Client) Push(ctx context.Context, call Call, remote string) (Output, error) {
	return c.within(ctx, call, writing, func(s *session) (string, error) {
		if err := s.checkRemote(remote); err != nil {
			return "", err
		}
		options, err := s.receiveOptions(remote)
		if err != nil {
			return "", err
		}
		target := []string{"--", remote}
		if _, none := s.query("rev-parse", "--quiet", "--verify", "@{upstream}"); none != nil {
			target = []string{"--set-upstream", "--", remote, "HEAD"}
		}
		s.noteHooks("pre-push")
		defer s.watchHooks("git push")()
		return s.withState(s.run(slices.Concat([]string{"push"}, options, target)...))
	})
}

// checkRemote accepts only a configured remote: git would take any other word
// for a path or a URL.
func (s *session) checkRemote(remote string) error {
	if err := checkName("remote", remote); err != nil {
		return err
	}
	listing, err := s.query("remote")
	if err != nil {
		return err
	}
	if remotes := strings.Fields(listing); len(remotes) == 0 {
		return fault.New(fault.NotFound, "the repository has no remote").Next("Ask the user to add one.")
	} else if !slices.Contains(remotes, remote) {
		return fault.New(fault.NotFound, "there is no remote named %q", remote).Next("Use one of: %s.", strings.Join(remotes, ", "))
	}
	if s.offline != "" {
		return fault.New(Refused, "the repository's setting %s names a program, and the shell is off", s.offline).Next("Ask the user to remove it, or to start the agent with --shell.")
	}
	return nil
}

// receiveOptions restricts the receiving end too, when that is a directory
// here. Git passes no -c option on to it.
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
		return nil, fault.New(Refused, "with the shell off, a local remote must be one plain path").Next("Ask the user to change the remote, or to start the agent with --shell.")
	}
	// Updating the remote's working tree would run its filters, and its submodules'.
	theirs := restraint{settings: append(alwaysOff(), "receive.denyCurrentBranch=refuse", "receive.autogc=false")}
	for _, suffix := range []string{"/.git", "", ".git/.git", ".git"} { // where git looks
		gitDir := from(s.top, path) + suffix
		if _, err := os.Stat(filepath.Clean(gitDir)); err != nil {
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
	return []string{"--receive-pack=" + contract.ShellLine(slices.Concat([]string{"git"}, asOptions(theirs.settings), []string{"receive-pack"}))}, nil
}
