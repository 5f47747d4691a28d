package guest

import (
	"bytes"
	"context"
	"strings"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

const introduce = `command -v git >/dev/null || exit 0
[ -z "$1" ] || git config --global user.name >/dev/null || git config --global -- user.name "$1" || exit
[ -z "$2" ] || git config --global user.email >/dev/null || git config --global -- user.email "$2"`

// Introduce tells the workspace's git who its user is, unless it knows already.
func (g Guest) Introduce(ctx context.Context, name, email string) error {
	result, err := g.script(ctx, introduce, nil, name, email)
	return gitFailed("set the git identity", result, err)
}

const lend = `git config --global --replace-all credential.helper store && git credential approve`

// Lend stores a credential, in git's own format, for the workspace's user.
func (g Guest) Lend(ctx context.Context, credential []byte) error {
	result, err := g.script(ctx, lend, bytes.NewReader(credential))
	return gitFailed("store the git credential", result, err)
}

func gitFailed(what string, result program.Result, err error) error {
	if err != nil || result.Code == 0 {
		return err
	}
	return fault.New(program.Failed, "could not %s in the workspace: %s", what, result.Complaint).
		Next("Check that the image has git and sh, and that its user can write to HOME.")
}

// Work is what exists only in a workspace's repository.
type Work struct {
	// Changes are lines of `git status --short`.
	Changes []string
	// Commits are "HASH SUBJECT", for commits and stashes that no remote has.
	Commits []string
}

// The options keep the repository's own settings from hiding anything.
const survey = `set -e
git() { command git -c safe.directory='*' -c core.fsmonitor=false "$@"; }
git worktree list --porcelain | while IFS= read -r line; do
  tree=${line#worktree }
  [ "$tree" = "$line" ] || [ ! -d "$tree" ] || git -C "$tree" status --porcelain --untracked-files=normal --ignore-submodules=none || exit
done
echo --
git log --no-show-signature --format='%H %s' --all --not --remotes --glob="$1" --`

// Unsaved surveys the repository in dir, with its linked worktrees. Commits
// under the refs in saved are known to exist elsewhere.
func (g Guest) Unsaved(ctx context.Context, dir, saved string) (Work, error) {
	g.Dir = dir
	result, err := g.script(ctx, survey, nil, saved)
	if err := gitFailed("run git", result, err); err != nil {
		return Work{}, err
	}
	var work Work
	section := &work.Changes
	for line := range strings.Lines(string(result.Stdout)) {
		if line = strings.TrimSpace(line); line == "--" {
			section = &work.Commits
		} else {
			*section = append(*section, line)
		}
	}
	return work, nil
}
