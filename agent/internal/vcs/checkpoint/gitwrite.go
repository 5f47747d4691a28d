package checkpoint

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/vcs/gitstate"
)

// GitCommand is a run of git that a restore needs. Worktree is empty if it is not known.
type GitCommand struct {
	GitDir, CommonDir, Worktree string
	Args                        []string
	Stdin                       string
}

// applyGit does the actions on git's state, a directory at a time. It follows the files, since a
// repository may lie in a folder that they bring back. An action that fails gets an obstacle.
func (p *plan) applyGit(ctx context.Context) {
	byDir := map[string][]*gitAction{}
	for _, a := range p.doableGit() {
		byDir[a.dir] = append(byDir[a.dir], a)
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		failed, err := p.applyToGitDir(ctx, dir, byDir[dir])
		for _, a := range byDir[dir] {
			if err := errors.Join(err, failed[a.item]); err != nil {
				a.obstacle = text.OneLine(err.Error())
			}
		}
	}
}

func (p *plan) applyToGitDir(ctx context.Context, dir string, actions []*gitAction) (failed map[string]error, err error) {
	if actions[0].item == "" && !actions[0].want.exists() {
		parent, err := p.openGitDir(path.Dir(dir), false)
		if err != nil {
			return nil, err
		}
		defer parent.Root.Close()
		return nil, parent.Root.RemoveAll(path.Base(dir))
	}
	var edits []gitstate.Edit
	for _, a := range actions {
		now, nowErr := p.loadValue(a.now)
		want, wantErr := p.loadValue(a.want)
		if err := errors.Join(nowErr, wantErr); err != nil {
			return nil, err
		}
		if a.item != "" {
			edits = append(edits, gitstate.Edit{Item: a.item, Now: now, Want: want})
		}
	}
	d, err := p.openGitDir(dir, true)
	if err != nil {
		return nil, err
	}
	defer d.Root.Close()
	common := gitstate.CommonDir(dir)
	_ = p.keepObjects(common, false) // The restore may be undone too. Without the mirror, that works until git prunes.
	return gitstate.Writer{
		Dir: d,
		Git: func(stdin string, args ...string) error {
			run := GitCommand{GitDir: dir, CommonDir: common, Worktree: d.Worktree(), Args: args, Stdin: stdin}
			if _, err := os.Stat(run.Worktree); err != nil {
				run.Worktree = ""
			}
			return p.options.RunGit(ctx, run)
		},
		RecoverObjects: func() error { return p.withObjects(common, p.store.mirror(common).Restore) },
	}.Apply(edits), nil
}
