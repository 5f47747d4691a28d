package git

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"bulkhead/agent/fault"
)

// Add stages files, except hidden ones, and says what is staged afterwards.
func (c *Client) Add(ctx context.Context, call Call, files []string) (Output, error) {
	return c.within(ctx, call, writing, func(s *session) (string, error) {
		specs, err := s.stageable(files, "--untracked-files=all")
		if err != nil {
			return "", err
		}
		return s.run(append([]string{"add", "--verbose", "--"}, specs...)...)
	})
}

// stageable gives pathspecs for files that leave out the hidden ones that have
// changed: a file that a model may not read is not one for it to publish.
func (s *session) stageable(files []string, untracked string) ([]string, error) {
	specs, err := s.pathspecs(files)
	if err != nil {
		return nil, err
	}
	listing, err := s.shortStatus(specs, "--no-renames", untracked)
	if err != nil {
		return nil, err
	}
	var hidden []string
	for line := range strings.Lines(listing) {
		hidden = append(hidden, slices.DeleteFunc(namesIn(line), func(name string) bool { return !s.isHidden(name) })...)
	}
	s.noteHidden(len(hidden))
	return excluding(specs, hidden)
}

// Commit says what to commit: Files, or with All every tracked file that has
// changed, or with neither what is staged.
type Commit struct {
	Message string
	Files   []string
	All     bool
}

// Commit makes a commit.
func (c *Client) Commit(ctx context.Context, call Call, commit Commit) (Output, error) {
	if strings.TrimSpace(commit.Message) == "" {
		return Output{}, fault.New(fault.InvalidArgument, "the commit message is empty").Next("Say what the commit does.")
	}
	if commit.All && len(commit.Files) > 0 {
		return Output{}, fault.New(fault.InvalidArgument, "files and all exclude each other").Next("Give one of them.")
	}
	return c.within(ctx, call, writing, func(s *session) (string, error) {
		scope, err := s.commitScope(commit)
		if err != nil {
			return "", err
		}
		s.noteHooks("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
		s.allowSigning()
		defer s.watchHooks("git commit")()
		// Where git prints a status, it would name untracked files above the root.
		cmd := s.command(append([]string{"commit", "--file=-", "--untracked-files=no"}, scope...)...)
		cmd.Stdin = commit.Message
		return s.withState(s.execute("commit", cmd))
	})
}

func (s *session) commitScope(commit Commit) ([]string, error) {
	if len(commit.Files) > 0 {
		specs, err := s.stageable(commit.Files, "--untracked-files=all")
		if err == nil {
			err = s.introduce(specs)
		}
		if err == nil {
			err = s.needChanges(specs, true)
		}
		return append([]string{"--only", "--"}, specs...), err
	}
	if err := s.nothingStagedOutside(); err != nil {
		return nil, err
	}
	if err := s.needChanges([]string{"."}, commit.All); err != nil || !commit.All {
		return nil, err
	}
	specs, err := s.stageable(nil, "--untracked-files=no")
	if len(specs) == 0 {
		return []string{"--all"}, err
	}
	return append([]string{"--include", "--"}, specs...), err
}

// introduce makes new files known to git, which commits no others by name.
func (s *session) introduce(specs []string) error {
	untracked, err := s.query(append([]string{"ls-files", "--others", "--exclude-standard", "-z", "--"}, specs...)...)
	if err != nil || untracked == "" {
		return err
	}
	cmd := s.command("--literal-pathspecs", "add", "--pathspec-from-file=-", "--pathspec-file-nul")
	cmd.Stdin = untracked
	_, err = s.execute("add", cmd)
	return err
}

// needChanges refuses an empty commit before git does: git would answer with
// the status of the whole repository, hidden files and all.
func (s *session) needChanges(specs []string, unstagedCount bool) error {
	listing, err := s.shortStatus(specs, "--untracked-files=no")
	if err != nil || s.unfinished() != "" {
		return err
	}
	for line := range strings.Lines(listing) {
		if line[0] != ' ' || (unstagedCount && !slices.ContainsFunc(namesIn(line), s.isHidden)) {
			return nil
		}
	}
	_, err = s.withState("", fault.New(Failed, "there is nothing to commit").Next("Stage files with git_add, or name changed files that are not ignored."))
	return err
}

func (s *session) nothingStagedOutside() error {
	if s.whole() {
		return nil
	}
	outside, err := s.query("diff", "--cached", "--name-only", "--no-renames", "--no-relative", "--", ":(top)", ":(exclude).")
	if err == nil && outside != "" {
		err = fault.New(Refused, "changes outside the roots are staged in this repository, and would be committed too").Next("Name the files to commit, or ask the user to unstage the others.")
	}
	return err
}

// allowSigning opens the keyring to the sandbox once git is about to sign: gpg
// keeps its locks and its agent's socket there.
func (s *session) allowSigning() {
	c := s.client
	keyring := cmp.Or(c.runner.Getenv(s.ctx, "GNUPGHOME"), c.runner.Getenv(s.ctx, "HOME")+"/.gnupg")
	if _, err := os.Stat(keyring); err != nil || c.keyringAllowed.Load() {
		return
	}
	if signs, _ := s.query("config", "--type=bool", "commit.gpgSign"); signs == "true\n" {
		c.sandbox.Allow(keyring)
		c.keyringAllowed.Store(true)
	}
}
