package git

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
)

// Add stages files, except hidden ones, and lists what it staged.
func (c *Client) Add(ctx context.Context, call Call, files []string) (Output, error) {
	return c.inRepository(ctx, call, writing, func(s *session) (string, error) {
		specs, status, err := s.stageable(files, "--untracked-files=all")
		if err != nil {
			return "", err
		}
		s.noteMarkers(status)
		defer checkpoint.Watch(ctx, "git add")()
		return s.run(append([]string{"add", "--verbose", "--"}, specs...)...)
	})
}

// stageable returns pathspecs for files, and their short status. The pathspecs
// exclude hidden files, because a model should not publish what it may not read.
func (s *session) stageable(files []string, untracked string) (specs []string, status string, err error) {
	if specs, err = s.pathspecs(files); err != nil {
		return nil, "", err
	}
	if status, err = s.shortStatus(specs, "--no-renames", untracked); err != nil {
		return nil, "", err
	}
	var hidden []string
	for line := range strings.Lines(status) {
		hidden = append(hidden, slices.DeleteFunc(namesIn(line), func(name string) bool { return !s.isHidden(name) })...)
	}
	s.noteHidden(len(hidden))
	specs, err = excluding(specs, hidden)
	return specs, status, err
}

// Commit says what to commit: Files, or with All every tracked file that has
// changed, or with neither what is staged.
type Commit struct {
	Message string
	Files   []string
	All     bool
}

// Commit makes a commit. If it fails, what is staged stays as it was.
func (c *Client) Commit(ctx context.Context, call Call, commit Commit) (Output, error) {
	if strings.TrimSpace(commit.Message) == "" {
		return Output{}, fault.New(fault.InvalidArgument, "the commit message is empty").Next("Say what the commit does.")
	}
	if commit.All && len(commit.Files) > 0 {
		return Output{}, fault.New(fault.InvalidArgument, "files and all exclude each other").Next("Give one of them.")
	}
	return c.inRepository(ctx, call, writing, func(s *session) (string, error) {
		if len(commit.Files) > 0 {
			return s.withState(s.commitFiles(commit.Message, commit.Files))
		}
		return s.withState(s.commitTracked(commit.Message, commit.All))
	})
}

func (s *session) commitFiles(message string, files []string) (text string, err error) {
	specs, _, err := s.stageable(files, "--untracked-files=all")
	if err != nil {
		return "", err
	}
	unstage, err := s.stageNewFiles(specs)
	if err != nil {
		return "", err
	}
	if err = s.checkCommittable(specs, true); err == nil {
		text, err = s.commit(message, append([]string{"--only", "--"}, specs...)...)
	}
	if err != nil {
		unstage()
	}
	return text, err
}

func (s *session) commitTracked(message string, all bool) (string, error) {
	if err := s.checkNothingStagedOutside(); err != nil {
		return "", err
	}
	if err := s.checkCommittable([]string{"."}, all); err != nil {
		return "", err
	}
	if !all {
		return s.commit(message)
	}
	specs, _, err := s.stageable(nil, "--untracked-files=no")
	switch {
	case err != nil:
		return "", err
	case len(specs) == 0:
		return s.commit(message, "--all")
	}
	return s.commit(message, append([]string{"--include", "--"}, specs...)...)
}

func (s *session) commit(message string, scope ...string) (string, error) {
	s.noteSkippedHooks("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
	s.allowSigning()
	defer checkpoint.Watch(s.ctx, "git commit")()
	// If git prints a status, it must not name untracked files above the root.
	return s.runWithInput(message, append([]string{"commit", "--file=-", "--untracked-files=no"}, scope...)...)
}

// stageNewFiles adds the untracked files among specs, because git commits by
// name only files that it knows. The function that it returns takes that back.
func (s *session) stageNewFiles(specs []string) (unstage func(), err error) {
	untracked, err := s.query(append([]string{"ls-files", "--others", "--exclude-standard", "-z", "--"}, specs...)...)
	if err != nil || untracked == "" {
		return func() {}, err
	}
	untracked = strings.ReplaceAll(untracked, "/\x00", "\x00") // a nested repository is listed as a directory
	// Adding a/b drops a deleted file a from the index, so such entries are saved.
	deleted, err := s.query("diff-files", "-0", "--diff-filter=D", "--ignore-submodules=dirty", "-z")
	if err != nil {
		return nil, err
	}
	var entries strings.Builder
	for record := range slices.Chunk(splitNUL(deleted), 2) {
		field := strings.Fields(record[0][1:]) // old mode, new mode, old hash, and so on
		fmt.Fprintf(&entries, "%s %s\t%s\x00", field[0], field[2], record[1])
	}
	head := s.head()
	if _, err := s.runWithInput(untracked, "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return nil, err
	}
	return func() {
		s.ctx = context.WithoutCancel(s.ctx)
		if s.head() != head { // the commit was made, and then a hook was stopped
			return
		}
		_, err := s.runWithInput(untracked, "update-index", "--force-remove", "-z", "--stdin")
		if err == nil && entries.Len() > 0 {
			_, err = s.runWithInput(entries.String(), "update-index", "-z", "--index-info")
		}
		if err != nil {
			s.notice("The new files could not be unstaged again: %v", err)
		}
	}, nil
}

// head returns the hash of the current commit, or "" before the first one.
func (s *session) head() string {
	hash, _ := s.query("rev-parse", "--quiet", "--verify", "HEAD")
	return hash
}

// checkCommittable refuses unresolved conflicts and an empty commit. Git would
// answer the latter with the whole repository's status, hidden files included.
func (s *session) checkCommittable(specs []string, fromWorkTree bool) error {
	status, err := s.shortStatus(specs, "--untracked-files=no")
	if err == nil {
		err = s.checkResolved(status, fromWorkTree)
	}
	if err != nil {
		return err
	}
	for line := range strings.Lines(status) {
		if line[0] != ' ' || (fromWorkTree && !slices.ContainsFunc(namesIn(line), s.isHidden)) {
			return nil
		}
	}
	if s.operationInProgress() != "" { // a merge may change nothing
		return nil
	}
	return fault.New(Failed, "there is nothing to commit").Next("Stage files with %s, or name changed files that are not ignored.", StageFiles)
}

func (s *session) checkNothingStagedOutside() error {
	if s.insideRoots() {
		return nil
	}
	outside, err := s.query("diff", "--cached", "--name-only", "--no-renames", "--no-relative", "--", ":(top)", ":(exclude).")
	if err == nil && outside != "" {
		err = fault.New(Refused, "changes outside the roots are staged in this repository, and would be committed too").Next("Name the files to commit, or ask the user to unstage the others.")
	}
	return err
}

// allowSigning lets commands write to the keyring if git is about to sign,
// because gpg keeps its locks and its agent's socket there.
func (s *session) allowSigning() {
	c := s.client
	keyring := cmp.Or(c.runner.Getenv(s.ctx, "GNUPGHOME"), c.runner.Getenv(s.ctx, "HOME")+"/.gnupg")
	if !exists(keyring) || c.keyringAllowed.Load() {
		return
	}
	if signs, _ := s.query("config", "--type=bool", "commit.gpgSign"); signs == "true\n" {
		c.sandbox.Allow(keyring)
		c.keyringAllowed.Store(true)
	}
}
