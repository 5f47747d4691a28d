package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
)

// Pull rebases the current branch on a remote's branch, or on its upstream if
// branch is empty. A rebase that does not finish is aborted, because no tool could finish it.
func (c *Client) Pull(ctx context.Context, call Call, remote, branch string) (Output, error) {
	source := []string{"--", remote}
	if branch != "" {
		if err := checkName("branch", branch); err != nil {
			return Output{}, err
		}
		source = append(source, branch)
	}
	return c.inRepository(ctx, call, writing, func(s *session) (string, error) {
		if err := s.checkRemote(remote); err != nil {
			return "", err
		}
		if err := s.checkInsideRoots("a pull"); err != nil {
			return "", err
		}
		if operation := s.operationInProgress(); operation != "" {
			return "", fault.New(Refused, "a %s is in progress", operation).Next("Finish or abort it first.")
		}
		s.noteSkippedHooks("pre-rebase", "post-merge", "post-rewrite")
		fetched, err := s.run(append([]string{"fetch"}, source...)...)
		if err == nil {
			err = s.checkNoOverwrite("FETCH_HEAD")
		}
		if err != nil {
			return "", err
		}
		s.allowSigning()
		defer checkpoint.Watch(ctx, "git pull")()
		// Unlike `git rebase`, `git pull` finds the fork point if the upstream was rewritten.
		text, err := s.run(append([]string{"pull", "--rebase", "--no-autostash", "--no-stat"}, source...)...)
		if err != nil && s.operationInProgress() != "" {
			err = s.abortRebase(err)
		}
		return s.withState(strings.TrimSpace(fetched+"\n"+text), err)
	})
}

// checkNoOverwrite refuses a rebase that would write over an untracked file.
// Git refuses that too, unless the file is ignored, as a .env usually is.
func (s *session) checkNoOverwrite(onto string) error {
	if _, err := s.query("merge-base", "--is-ancestor", onto, "HEAD"); err == nil {
		return nil // there is nothing to pull
	}
	incoming, err := s.query("diff", "--cached", "--name-only", "--no-renames", "--diff-filter=D", "-z", onto, "--")
	if err != nil {
		return err
	}
	replayed, _ := s.query("log", "--format=", "--name-only", "--no-renames", "--no-show-signature", "--diff-filter=A", "-z", onto+"..HEAD", "--") // this fails on a branch with no commits
	var present []string
	for _, name := range splitNUL(incoming + replayed) {
		_, err := os.Lstat(filepath.Join(s.top, name))
		for errors.Is(err, syscall.ENOTDIR) { // a file is in the place of one of its parent folders
			name = filepath.Dir(name)
			_, err = os.Lstat(filepath.Join(s.top, name))
		}
		if err == nil {
			present = append(present, name)
		}
	}
	for specs := range slices.Chunk(literal(present), maxPathspecs) {
		untracked, err := s.query(append([]string{"ls-files", "--others", "-z", "--"}, specs...)...)
		if err != nil {
			return err
		}
		if untracked != "" {
			return fault.New(Refused, "the pull would overwrite files that git does not track here: %s", s.nameFiles(splitNUL(untracked))).
				Next("Nothing was changed. Move them away, or ask the user to, and pull again.")
		}
	}
	return nil
}

// nameFiles joins names for a message, without revealing the hidden ones.
func (s *session) nameFiles(names []string) string {
	for i, name := range names {
		if s.isHidden(name) {
			names[i] = "a hidden file"
		}
	}
	return strings.Join(names, ", ")
}

func (s *session) abortRebase(cause error) error {
	s.ctx = context.WithoutCancel(s.ctx) // a cancelled pull must be aborted too
	listing, _ := s.query("diff", "--name-only", "--diff-filter=U", "-z")
	if _, err := s.run("rebase", "--abort"); err != nil {
		return fault.New(Failed, "the pull stopped in a rebase that could not be aborted: %w", err).Next("Ask the user to run `git rebase --abort`.")
	}
	conflicts := splitNUL(listing)
	if len(conflicts) == 0 {
		s.notice("The rebase was aborted, so the branch is as it was.")
		return cause
	}
	return fault.New(Conflict, "the pull conflicts with local commits in: %s", s.nameFiles(conflicts)).
		Next("It was aborted, so the branch and the files are as they were. %s with ref HEAD...FETCH_HEAD shows their side; push to a new branch, or rebase in a shell.", ShowDiff)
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
	if s.overrides.noTransport != "" {
		return fault.New(Refused, "the repository's setting %s names a program, and the shell is off", s.overrides.noTransport).Next("Ask the user to remove it, or to start the agent with %s.", ShellSetting)
	}
	return nil
}
