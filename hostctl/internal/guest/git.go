package guest

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// findRepository sets $top to the top of the repository that holds the working
// directory, or to nothing. Git refuses to say this if another user owns it.
const findRepository = `top=$(pwd -P)
while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${top%/*}; done
`

const setUpGit = findRepository + `command -v git >/dev/null || exit 0
[ -z "$top" ] || git config --global --get-all safe.directory | grep -Fqx "$top" || git config --global --add safe.directory "$top" || exit
[ -z "$1" ] || git config --global user.name >/dev/null || git config --global -- user.name "$1" || exit
[ -z "$2" ] || git config --global user.email >/dev/null || git config --global -- user.email "$2"`

// SetUpGit gives the workspace's git a name and an email, unless it has them.
// It also marks the repository around dir, and no other, as safe to use: a
// mounted folder often belongs to another user, and git would refuse it.
func (g Guest) SetUpGit(ctx context.Context, dir, name, email string) error {
	g.Dir = dir
	result, err := g.script(ctx, setUpGit, nil, name, email)
	if result.Code == ExitNoSuchProgram && name+email == "" {
		return nil // The image has no shell, and nothing was asked of it.
	}
	return gitFailed("set up git", result, err)
}

const currentBranch = findRepository + `git() { command git -c safe.directory="$top" "$@"; }
git symbolic-ref --quiet --short HEAD || { hash=$(git rev-parse --short HEAD) && echo "detached at $hash"; }`

// CurrentBranch returns the branch that is checked out, "detached at HASH" if none is, or "" if it cannot tell.
func (g Guest) CurrentBranch(ctx context.Context) string {
	result, err := g.script(ctx, currentBranch, nil)
	if err != nil || result.Code != 0 {
		return ""
	}
	return fmt.Sprintf("%.1000s", result.Text())
}

const storeCredential = `git config --global --replace-all credential.helper store && git credential approve`

// StoreCredential stores a credential, in git's own format, for the workspace's user.
func (g Guest) StoreCredential(ctx context.Context, credential []byte) error {
	result, err := g.script(ctx, storeCredential, bytes.NewReader(credential))
	return gitFailed("store the git credential", result, err)
}

const redirectGit = `command -v git >/dev/null || exit 0
key=url.$1.insteadOf; shift
git config --global --unset-all "$key"
for address; do git config --global --add "$key" "$address" || exit; done`

// RedirectGit has the workspace's git use the URL to in place of each of the addresses, and of no others.
func (g Guest) RedirectGit(ctx context.Context, to string, addresses []string) error {
	result, err := g.script(ctx, redirectGit, nil, append([]string{to}, addresses...)...)
	return gitFailed("point git at hostctl", result, err)
}

func gitFailed(what string, result program.Result, err error) error {
	if err != nil || result.Code == 0 {
		return err
	}
	return fault.New(program.Failed, "could not %s in the workspace: %s", what, result.ErrorSummary).
		Next("Check that the image has git and sh, and that its user can write to HOME.")
}

// Work is what exists only in a workspace's repository.
type Work struct {
	// Changes are lines of `git status --short`, and Elsewhere are those of the linked worktrees.
	Changes, Elsewhere []string
	// Commits are "HASH SUBJECT", for commits and stashes that no remote has.
	Commits []string
}

// listUnsaved prints the three fields of Work, with a line of "--" between them.
// Its options override any setting in the repository that would hide some of them.
const listUnsaved = findRepository + `set -e
git() { command git --no-optional-locks -c safe.directory="$top" -c core.fsmonitor=false "$@"; }
changes() { git -c safe.directory="$1" -C "$1" status --porcelain --untracked-files=normal --ignore-submodules=none; }
changes "$top"
echo --
git worktree list --porcelain | while IFS= read -r line; do
  tree=${line#worktree }
  [ "$tree" = "$line" ] || [ "$tree" = "$top" ] || [ ! -d "$tree" ] || changes "$tree" || exit
done
echo --
saved=$1 taken=$2
commits() { git "$@" log --no-show-signature --format='%H %s' --ignore-missing --all --not --remotes --glob="$saved" $taken --; }
submodule_commits() {
  for dir in "$1"/* "$1"/.[!.]*; do
    if [ -L "$dir" ] || [ ! -d "$dir" ]; then continue; fi
    if [ -f "$dir/HEAD" ]; then commits --git-dir="$dir" --work-tree=.; dir=$dir/modules; fi
    submodule_commits "$dir"
  done
}
commits
common=$(git rev-parse --git-common-dir)
for modules in "$common/modules" "$common"/worktrees/*/modules; do submodule_commits "$modules"; done`

// UnsavedWork lists the work in the repository at dir, its linked worktrees and its submodules.
// It leaves out commits under the ref prefix saved and up to the hash taken, which exist elsewhere.
func (g Guest) UnsavedWork(ctx context.Context, dir, saved, taken string) (Work, error) {
	g.Dir = dir
	result, err := g.script(ctx, listUnsaved, nil, saved, taken)
	if err := gitFailed("run git", result, err); err != nil {
		return Work{}, err
	}
	var work Work
	sections := []*[]string{&work.Changes, &work.Elsewhere, &work.Commits}
	for line := range strings.Lines(string(result.Stdout)) {
		if line = strings.TrimSpace(line); line == "--" && len(sections) > 1 {
			sections = sections[1:]
		} else {
			*sections[0] = append(*sections[0], line)
		}
	}
	return work, nil
}
